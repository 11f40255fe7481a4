// A DSH plugin for a trial start. Once DSH is up, it saves DSH's own list of plugins and their states, and exits.
import { writeFileSync } from "node:fs";

export function apply(ctx, { file }) {
  const ready = ctx.get("appReady");
  if (!ready) process.exit(1); // An older DSH, which would otherwise run until the trial times out.
  ready.onReady(async () => {
    try {
      writeFileSync(file, JSON.stringify(await ctx.get("pluginInventory").list()));
    } finally {
      ctx.get("appExit")(0);
    }
  });
}
