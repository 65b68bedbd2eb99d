"""From raw records and tables to the tensors that a network takes."""
