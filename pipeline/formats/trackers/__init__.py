"""What the TensorBoard, MLflow and W&B readers share."""
