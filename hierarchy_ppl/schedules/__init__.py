"""What a participant is given to do or to watch. `studies` exports the public names."""
