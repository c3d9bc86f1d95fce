"""TensorFlow Lite models, planned for TFLite Micro."""
