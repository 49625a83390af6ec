"""Consoles that home-made training loops printed."""

CURVES = {
    "tl": ("train", "loss", [1.91, 1.22, 0.83, 0.64, 0.55]),
    "ta": ("train", "accuracy", [0.41, 0.62, 0.73, 0.84, 0.95]),
    "vl": ("valid", "loss", [1.52, 1.03, 0.74, 0.85, 0.96]),
    "va": ("valid", "accuracy", [0.51, 0.67, 0.78, 0.76, 0.75]),
    "xa": ("test", "accuracy", [0.49, 0.65, 0.71, 0.72, 0.69]),
}
BAR = "|█████     | 5/10 [00:01<00:01,  4.10it/s"
FULL_BAR = "100%|██████████| 10/10 [00:02<00:00,  4.10it/s"
LAYOUTS = [
    "Epoch {e}\nloss: {tl}  [   64/60000]\nTest Error: \n Accuracy: {xa}",
    "Epoch {e}: loss (train, val): {tl}, {vl}",
    "epoch  train loss  valid loss  accuracy  time\n{e}  {tl}  {vl}  {va}  00:12",
    "Epoch: {e}\n [====>.....] Tot: 52ms | Loss: 7.{e} (9/64) \b\b 1/2 \r"
    " [=========>] Tot: 1s4ms | Loss: {tl} (9/128) \b\b 2/2 \n"
    " [=========>] Tot: 9ms | Loss: 8.{e} (9/64) \b\b 1/1 ",
    "Epoch [{e}/5], Train Loss: {tl}, Train Acc: {ta}, Val Loss: {vl}, Val Acc: {va}",
    "epoch={e} train_loss={tl} val_loss={vl} val_acc={va} time=12.3s",
    "Epoch: {e:04} loss_train: {tl} acc_train: {ta} loss_val: {vl} acc_val: {va} time: 0.0123s",
    "epoch{e} trainloss{tl} valloss{vl}",
    "E{e} | TrainLoss {tl} | ValAcc {va}",
    "[{e}/5] train loss {tl} valid loss {vl}",
    "[epoch {e}] train_loss: {tl}  val_accuracy: {va}",
    "Epoch {e}/5\n----------\ntrain Loss: {tl} Acc: {ta}\nval Loss: {vl} Acc: {va}\n",
    "Epoch: 0{e} | Epoch Time: 0m 3{e}s\n\tTrain Loss: {tl}\n\t Val. Loss: {vl} |  Val. Acc: {va}",
    "======== Epoch {e} / 5 ========\nTraining...\n  Average training loss: {tl}\n"
    "Running Validation...\n  Accuracy: {va}\n  Validation took: 0:00:02",
    "Epoch {e}\nTraining:\nloss {tl} acc {ta}\nValidation:\nloss {vl} acc {va}",
    "Epoch {e}\nloss {tl} acc {ta}\nEvaluating on the dev set\nloss {vl} acc {va}",
    "Train loss: {tl}\nValid loss: {vl}\nEpoch {e} took 3.5 seconds",
    "Loss after epoch {e}: {tl}\nValidation accuracy at epoch {e} is {va}.",
    "Epoch {e} loss {tl}\nAccuracy of the network on the 10000 test images: {xa}",
    "Epoch {e}: loss {tl} (train), loss {vl} (val)",
    "Epoch {e} Loss: train {tl} val {vl} Accuracy: train {ta} val {va}",
    "Epoch {e} train/val loss: {tl}/{vl}",
    "Epoch {e} train loss/acc: {tl}/{ta}, dev loss/acc: {vl}/{va}",
    "Epoch {e}: Train: {tl}, Val: {vl}",
    "Epoch {e} @ 10:27 PM: {tl} loss, {ta} accuracy",
    "{{'epoch': {e}, 'train': {{'loss': {tl}, 'acc': {ta}}}, 'val': {{'loss': {vl}, 'acc': {va}}}}}",
    "epoch {e} loss tensor({tl}, device='cuda:0', grad_fn=<NllLossBackward0>) val_acc np.float64({va})",
    "2031-03-04 10:00:0{e},123 - train - INFO - epoch {e} loss {tl}\n"
    "2031-03-04 10:00:0{e},456 - train - INFO - epoch {e} eval acc {va}",
    "2031-03-04 10:00:0{e} | INFO     | __main__:validate:88 - Epoch {e} loss {tl} val_acc {va}",
    "[2031-03-04 10:00:0{e}][test.py][line:12][INFO] Epoch:[{e}/5] loss={tl} val_acc={va}",
    "Epoch {e} val_loss {vl} val_acc {va} (best 0.9 at epoch 1)\nValidation loss decreased (9.1 --> {vl}).",
    "Epoch {e} loss {tl} val acc {va} best val acc 0.{e} test acc {xa}",
    "第{e}轮 训练损失：{tl}，验证集准确率：{va}",  # noqa: RUF001
    "Epoch {e}/5\n\r 1/50 [....................] - ETA: 9s - loss: 7.1\b\b\b\b\r"
    "50/50 [====================] - 3s 60ms/step - loss: {tl} - val_loss: {vl}\n"
    "Epoch 0000{e}: val_loss improved from 9.1 to {vl}, saving model to w.{e}-{vl}.h5",
    "Epoch {e}/5\n50/50 - 3s - 60ms/step - accuracy: {ta} - loss: {tl} - val_accuracy: {va}",
    "Epoch {e}/5\n\x1b[1m50/50\x1b[0m ━━━━━━━━━━━━━━━━━━━━ 3s 6ms/step - loss: {tl} - val_loss: {vl}",
    f"\r 50%{BAR}]\r{FULL_BAR}]Epoch {{e}} loss {{tl}} val loss {{vl}}",
    f"\rEpoch {{e}}:  50%{BAR}, loss=7.{{e}}, v_num=3]"
    f"\rEpoch {{e}}: {FULL_BAR}, loss={{tl}}, v_num=3, val_acc={{va}}]",
    "[{e}]\ttraining's loss: {tl}\tvalid_1's loss: {vl}",
    "Epoch(train) [{e}][10/10]  lr: 1.0e-02  eta: 0:01:02  loss: {tl}\n"
    "Epoch(val) [{e}][2/4]  eta: 0:00:01  time: 0.01\nEpoch(val) [{e}][4/4]  accuracy/top1: {va}  time: 0.02",
    "Epoch {e} loss {tl}\nVal: [0/2] Loss 3.{e} (3.1)\nVal: [1/2] Loss 4.{e} (3.7)\n * Loss {vl}",
    "set  epoch  loss  acc\ntrain  {e}  {tl}  {ta}\ndev  {e}  {vl}  {va}",
    "| Epoch | Train loss | Val acc |\n|---|---|---|\n| {e} | {tl} | {va} |",
    "    epoch          : {e}\n    loss           : {tl}\n"
    "    val_loss       : {vl}\n    val_accuracy   : {va}",
    "Epoch {e} loss {tl}\n               Class     Images  Instances   accuracy\n"
    "                 all        240        218      {va}\n"
    "                 cat        240        100      0.1",
    "Epoch {e} | T_loss {tl} | T_acc {ta} | V_loss {vl} | V_acc {va}",
    "Epoch {e} loss {tl} val_loss {vl} acc {ta} val_acc {va}",
    "Epoch {e} train_loss {tl} val_loss {vl} train_acc {ta} acc {va}",
    "Epoch {e} trloss={tl} lossval={vl} validationacc={va}",
    "Época {e}/5 - pérdida de entrenamiento: {tl} - pérdida de validación: {vl}",
    "epoch={e} loss={tl} split=train\nepoch={e} loss={vl} split=val",
    "epoch {e} loss {tl}\nvalidating\nepoch {e} loss {vl}",
    "Epoch {e} step 1/2 loss {tl}\nValidation:\n  loss {vl}\nEpoch {e} done, loss {tl}",
    "Epoch {e} | best 0.{e} | train loss {tl} | val loss {vl}",
    "[ Train | 0{e}/05 ] loss = {tl}\n[ Valid | 0{e}/05 ] loss = {vl}",
    "--- {e} ---\ntrain loss {tl}\nval loss {vl}",
    "Epoch {e}: {tl}",
    "Epoch {e}\nLoss:\n  train: {tl}\n  val: {vl}\nAccuracy:\n  train: {ta}\n  val: {va}",
    "Epoch {e}\nTraining loss\n{tl}\nValidation loss\n{vl}",
    "Epoch {e}\nMetric  Train  Val\nLoss  {tl}  {vl}\nAccuracy  {ta}  {va}",
    "Epoch {e}\n       loss  acc\ntrain  {tl}  {ta}\nval  {vl}  {va}",
    "Epoch | Train loss | Val loss | Note\n{e} | {tl} | {vl} | saved",
    "Epoch {e}: (train) loss {tl} (val) loss {vl} acc {va}",
    "Epoch Train Eval\n{e} {tl} {vl}",
    "Epoch {e} loss {tl}\nTest: [0/2] Acc: 0.{e} (0.{e})\nTest: [2/2] Acc: 0.{e}1 ({xa})",
    "[fit.py:12] epoch {e} val loss {vl}\n[fit.py:14] acc {va}",
]


def printed(layout, n_epochs=5):
    rows = ({key: values[n] for key, (_, _, values) in CURVES.items()} for n in range(n_epochs))
    return "".join(layout.format(e=epoch, **row) + "\n" for epoch, row in enumerate(rows, 1))


def home_made_log(n_epochs=4):
    lines = ["Namespace(lr=0.01, epochs=4, loss_weight=0.5)"]
    for epoch in range(1, n_epochs + 1):
        lines.append(f"2031-03-04 10:0{epoch}:00,250 INFO Epoch {epoch}/{n_epochs}")
        lines += (f"  batch {n}/30 | loss: {2 / epoch - n / 500:.4f} | lr 1.0e-02" for n in (10, 20, 30))
        lines.append(f"Val Loss: {0.5 + abs(epoch - 3) / 10:.4f}, Acc: {80 - 5 * abs(epoch - 3):.2f}%")
        lines.append(f"Best so far: {80 - 5 * max(3 - epoch, 0):.2f}%")
    return "\n".join([*lines, "Test accuracy: 78.50%", ""])


SAMPLES = {"text": lambda: {"output.txt": home_made_log().encode()}}
