"""MLflow. Import it only inside `store.connected`, which first turns off what it would send or fetch unasked."""
