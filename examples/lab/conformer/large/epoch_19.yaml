accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 19
log_interval: 100
loss_dict:
  acc: 0.8386207
  loss: 19.29982
lrs:
- 0.00064547
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 20:24:40
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 24001
tag: epoch_19
