"""One self-contained HTML page for a recording, a fit or a gate."""
