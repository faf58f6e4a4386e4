"""Where each source resumes, and whose position that is.

A run starts at `bookmarks`. `ledger` reads the `saved` positions from every place. `resumption`
checks them against the source's `identity`, and against `claims` saved under other names. `doubts`
words the errors that ask the user, and `adopting` carries out the answer.
"""
