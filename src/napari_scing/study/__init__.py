"""How a study is laid out in an AnnData."""
