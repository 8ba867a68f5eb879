"""Reading users' tables and code, and writing files safely."""
