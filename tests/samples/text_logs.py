"""A console that a home-made training loop printed."""


def home_made_log(n_epochs=4):
    lines = ["Namespace(lr=0.01, epochs=4, loss_weight=0.5)"]
    for epoch in range(1, n_epochs + 1):
        lines.append(f"2031-03-04 10:0{epoch}:00,250 INFO Epoch {epoch}/{n_epochs}")
        lines += (f"  batch {n}/30 | loss: {2 / epoch - n / 500:.4f} | lr 1.0e-02" for n in (10, 20, 30))
        lines.append(f"Val Loss: {0.5 + abs(epoch - 3) / 10:.4f}, Acc: {80 - 5 * abs(epoch - 3):.2f}%")
        lines.append(f"Best so far: {80 - 5 * max(3 - epoch, 0):.2f}%")
    return "\n".join([*lines, "Test accuracy: 78.50%", ""])


SAMPLES = {"text": lambda: {"output.txt": home_made_log().encode()}}
