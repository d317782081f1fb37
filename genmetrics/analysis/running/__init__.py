"""What `measure` finds by running a torch model: margins, the noise that it bears, and its path norm."""
