"""What git says has changed."""

import os
import subprocess
from pathlib import Path


class GitError(Exception):
    """Git could not answer."""


class Diff:
    """All that differs from where `base` and HEAD parted: committed, staged, unstaged and untracked."""

    def __init__(self, root: Path, base: str) -> None:
        self.root = root
        try:
            self.base = self._git("merge-base", "--end-of-options", base, "HEAD").decode().strip()
        except GitError as error:
            raise GitError(
                f"found no commit that {base!r} and HEAD share ({error}); "
                "name a branch or commit, and fetch the history if the clone is shallow"
            ) from None
        self.paths = self._names("ls-files", "--others", "--exclude-standard")
        for side in [self.base, "HEAD"], ["--cached", self.base], [self.base]:
            self.paths |= self._names("diff", "--name-only", "--no-renames", *side, "--")
        self.files = self.paths | self._names("ls-files")  # with the deleted, which others may still import

    def versions(self, path: str) -> list[bytes]:
        """The file at the base, at HEAD, in the index and on disk. It is empty where it does not exist."""
        stored = [
            self._git("cat-file", "blob", f"{at}:{path}", check=False) for at in (self.base, "HEAD", "")
        ]
        return [*stored, file.read_bytes() if (file := self.root / path).is_file() else b""]

    def _names(self, command: str, *words: str) -> set[str]:
        return {os.fsdecode(name) for name in self._git(command, "-z", *words).split(b"\0") if name}

    def _git(self, *words: str, check: bool = True) -> bytes:
        try:
            done = subprocess.run(["git", *words], cwd=self.root, capture_output=True)
        except OSError as error:
            raise GitError(f"could not run git: {error}") from None
        if check and done.returncode:
            raise GitError(done.stderr.decode(errors="replace").strip() or "their histories do not meet")
        return done.stdout
