"""How dshweb uses its database: locks, batches, versions and copies."""
