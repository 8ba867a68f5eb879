"""Tables of any layout, with each cell as it was typed and each row's line."""
