# The quoted line runs in a sandbox that can read only its prerequisites, and write only its target.
SANDBOX = ringfence-client --no-read-cwd $(addprefix --read ,$^) --produce $@ --id $@ -c

out/count: out/main.o out/lines.o out/words.o
	$(SANDBOX) 'cc $^ -o $@'

out/%.o: %.c
	$(SANDBOX) 'cc -c $< -o $@'

out/main.o: lines.h words.h
out/lines.o: lines.h
out/words.o: words.h
