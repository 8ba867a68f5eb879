"""Reading and checking scenario files, and settling what they leave open."""
