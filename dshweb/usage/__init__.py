"""The ledger of calls and their attempts, and the totals, forecasts and pages that come from it."""
