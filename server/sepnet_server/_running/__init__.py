"""What runs behind the routes: the models, their queues, the metrics and the logs."""
