"""Every limit of the executor."""

# A module past one of these is refused.
MAX_TEXT_BYTES = 64 << 20
MAX_NESTING = 64  # of braces, of parentheses and of loops
MAX_TOKEN_LENGTH = 1 << 16
MAX_TABLE_TARGETS = 1 << 16  # in one function, counting a table again for each branch that uses it
MAX_VARIABLE_BYTES = 1 << 34
MAX_ALIGNMENT = 1 << 16
MAX_PARAM_BYTES = 32764
MAX_LOCAL_BYTES = 512 << 10  # of one thread
MAX_SHARED_BYTES = 227 << 10  # of one block

# A thread past one of these faults.
MAX_CALL_DEPTH = 1024
RECURSION_STACK_BYTES = 16 << 10  # on top of one frame for each function
MAX_STRING_BYTES = 1 << 20  # read or padded by printf

# A batch is as many whole blocks as fit in both of these, and at least one.
BATCH_THREADS = 1 << 14
BATCH_BYTES = 32 << 20

# Blocks that spin waiting for later blocks get company up to what an H100 holds at once, or up to
# this much working memory. A cooperative launch has neither limit.
RESIDENT_THREADS = 132 * 2048
RESIDENT_BYTES = 1 << 30

# Freed ranges are remembered, and their addresses kept from reuse, up to both of these.
QUARANTINE_COUNT = 1024
QUARANTINE_BYTES = 4 << 30
