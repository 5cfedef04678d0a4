import signal

# Under nohup or in the background, these are ignored, and every child inherits that. A handler is
# not inherited, so the tests that stop a run can still do so.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)
