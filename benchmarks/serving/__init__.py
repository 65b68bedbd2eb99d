"""The server under load, beside its peers. Everything stays on loopback."""
