"""One small adapter per framework or engine, each imported only on use."""
