"""The `gazeseg` command's subcommands, one file each."""
