"""The pipeline that every call takes, in any format, and a connection test too:

authenticate (`callers`) → plan (`call_requests`) → reserve (`accounting`) → send (`sending`) → settle (`accounting`)

`engine` is the way in, and `failover` repeats the last three stages with other keys.
"""
