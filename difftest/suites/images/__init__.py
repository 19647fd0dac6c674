"""Reading, writing and moving images, in every format that a device lists."""
