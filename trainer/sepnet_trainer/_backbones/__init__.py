"""The networks that sepnet brings, each with the layers that a SEPNet conditions."""
