"""Key pools: the keys, which one a search takes, the accounts that they draw on, and how much credit is left."""
