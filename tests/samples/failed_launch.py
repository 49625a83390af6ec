"""A launch that died before its first step."""

DIED = """Loading 1200 examples
Traceback (most recent call last):
  File "/home/ada/asr/train.py", line 41, in <module>
    data = load(args.manifest)
FileNotFoundError: [Errno 2] No such file or directory: 'dev.tsv'
"""
SAMPLES = {"failed-launch": lambda: {"slurm-70411.out": DIED.encode()}}
