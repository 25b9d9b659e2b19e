"""The handlers of the commands. Each is imported only when its command runs."""
