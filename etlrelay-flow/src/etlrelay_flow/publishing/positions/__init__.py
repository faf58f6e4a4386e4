"""Where each source resumes, and whose position that is.

A run asks `bookmarks`. That has `ledger` read what is `saved` anywhere, and `resumption` weigh it:
against the source's `identity`, and against the `claims` of other names. `doubts` words the stops,
and `adopting` carries out the user's answer.
"""
