"""The so-bench command. Heavy libraries load only in the command that needs them."""
