"""Settings that several analyses share. Each field is a keyword argument, a flag and a TOML key."""
