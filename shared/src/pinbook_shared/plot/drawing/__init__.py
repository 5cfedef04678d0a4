"""What runs in the child process that draws. The training process never imports this."""
