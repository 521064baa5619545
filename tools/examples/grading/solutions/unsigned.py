import re

print(sum(int(digits) for digits in re.findall("[0-9]+", input())))
