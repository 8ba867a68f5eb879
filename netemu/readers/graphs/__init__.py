"""Networks from users' files, one kind of file each."""
