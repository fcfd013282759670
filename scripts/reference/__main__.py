from mlebench_inspect._util.atomic import write_atomically
from scripts.reference import FOLDER, pages

for name, text in pages().items():
    write_atomically(FOLDER / name, text)
