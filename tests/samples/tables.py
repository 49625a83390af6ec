"""Small made-up runs in each table format."""

LIGHTNING = """\
epoch,lr-Adam,step,train_loss_epoch,train_loss_step,val_acc,val_loss
,0.001,49,,,,
0,,49,,1.5,,
0,,99,,1.25,,
0,,99,,,0.625,0.9
0,,99,1.4,,,
1,,149,,0.875,,
1,,199,,0.75,,
1,,199,,,0.75,0.5
1,,199,0.8,,,
2,,249,,0.5,,
2,,299,,0.375,,
2,,299,,,0.7,0.6
2,,299,0.45,,,
3,,300,,,0.99,0.1
"""
KERAS = """\
epoch,accuracy,learning_rate,loss,val_accuracy,val_loss
0,0.5,0.001,1.25,0.55,1.1
1,0.7,0.001,0.75,0.72,0.64
2,0.8,0.0005,0.5,0.71,0.69
"""
ULTRALYTICS = """\
epoch,time,train/box_loss,metrics/precision(B),metrics/mAP50(B),metrics/mAP50-95(B),val/box_loss,lr/pg0,lr/pg1
1,10.5,1.5,0.4,0.3,0.2,1.6,0.07,0.003
2,20.25,1.25,0.6,0.8,0.4,1.3,0.04,0.006
3,30.75,1.1,0.7,0.6,0.41,1.2,0.009,0.009
4,40.5,1.05,0.65,0.55,0.35,1.25,0.008,0.008
"""
TIMM = """\
epoch,train_loss,eval_loss,eval_top1,eval_top5,lr
0,6.5,6.4,0.125,0.5,0.01
1,4.5,3.5,40.5,65.25,0.1
2,3.5,3.25,38.0,66.5,0.05
"""
TABLE = """\
step,epoch,timestamp,train_loss,val_loss,val_wer
500,1,2025-03-04 10:00:00,1.234,,
1000,1,2025-03-04 10:10:00,0.9,1.05,0.62
1500,2,2025-03-14 10:20:00,0.75,,
2000,2,2025-03-14 10:30:00,0.625,0.8,0.35
"""

SAMPLES = {
    "lightning-csv": lambda: {
        "version_0/metrics.csv": LIGHTNING.encode(),
        "version_0/hparams.yaml": b"hidden: 64\n",
        "version_0/checkpoints/epoch=1-step=200.ckpt": b"weights",
    },
    "keras-csv": lambda: {"training.log": KERAS.encode(), "weights.02-0.64.h5": b"weights"},
    "ultralytics": lambda: {
        "results.csv": ULTRALYTICS.encode(),
        "args.yaml": b"task: detect\nepochs: 4\nclose_mosaic: 10\ncompile: false\n",
        "weights/best.pt": b"weights",
        "weights/last.pt": b"weights",
    },
    "timm": lambda: {
        "summary.csv": TIMM.encode(),
        "args.yaml": b"epochs: 3\neval_metric: top1\n",
        "checkpoint-1.pth.tar": b"weights",
    },
    "table": lambda: {"progress.csv": TABLE.encode(), "checkpoints/step_2000.pt": b"weights"},
}
