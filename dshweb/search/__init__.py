"""The pipeline that every call takes, in any format, and a connection test too:

authenticate (`callers`) → plan (`call_requests`) → cache (`repeats`) → reserve (`reserving`) → send (`sending`)
→ settle (`settling`)

`engine` is the way in. `fallbacks` takes a call through its entries, and `failover` through one entry's keys.
"""
