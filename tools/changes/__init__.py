"""Maps a git diff to the tests and CUDA lines that it can affect. docs/ci.md has the rules."""
