"""Forms made from a plugin's JSON Schema, and the rules for its secrets. Nothing here touches a database or a network.

To draw a form, `schema_files` reads a file and `normalizing` rewrites its schema in one normal form. `shapes` says what
may stand at each place in a config, and `secret_fields` which places are secret. `nodes` joins both with the config's
values in a tree, which `rendering` and `controls` prepare for the templates.

To read a post, the same tree is built again. `submissions` walks it and turns what was edited into the operations
that `documents` applies. `validation` says what is wrong with the result.
"""
