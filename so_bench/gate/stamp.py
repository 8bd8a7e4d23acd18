"""When a gate ran, and which of the user's commits it tested."""

import os
import re
import subprocess
from datetime import UTC, datetime

# Of GitHub Actions, GitLab, Jenkins, Buildkite and CircleCI.
_COMMIT_VARIABLES = ("GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT", "BUILDKITE_COMMIT", "CIRCLE_SHA1")
_GIT_TIMEOUT_S = 5


def utc_text(since_epoch_s: float) -> str:
    """ISO 8601, such as 2026-03-01T03:17:09.250+00:00."""
    return datetime.fromtimestamp(since_epoch_s, UTC).isoformat(timespec="milliseconds")


def commit_under_test() -> str | None:
    """The commit that CI names, or else the one that is checked out in the working directory."""
    for name in _COMMIT_VARIABLES:
        if re.fullmatch(r"[0-9a-fA-F]{7,64}", commit := os.environ.get(name, "").strip()):
            return commit
    try:
        git = subprocess.run(
            ["git", "rev-parse", "--verify", "HEAD"],
            capture_output=True,
            check=True,
            timeout=_GIT_TIMEOUT_S,
        )
    except (OSError, subprocess.SubprocessError):  # no git, no repository or no commit yet
        return None
    return git.stdout.decode().strip()
