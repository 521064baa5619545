total, steps = (int(word) for word in input().split())
for _ in range(steps):
    total += 1
print(total)
