about:
  paper: Rowley, Baluja and Kanade, "Neural Network-Based Face Detection", PAMI 1998
  category: appearance
  idea: >-
    Each 20x20 window loses its lighting plane and has its histogram equalised.
    A small network with retina-like fields scores it, and learns what is not a face from its own false alarms.
  published:
    cmu_mit: {10: 83.2, 31: 86.0, 95: 89.2, 167: 90.1}
  trained_on: [caltech_webfaces, mtfl, wider_sample, scenery]
seed: 0
detector:
  class: fdtrain.engine.scanner.WindowDetector
  pyramid_step: 1.2
  stride: 1
  pad: 2
  even_odds: 30.0
  stages:
    - class: fdtrain.engine.stage.Stage
      scorer: {class: fdtrain.models.rowley.RowleyNet, copies: 7}
      normalise: equalise
      box: [0.82, 1.07, 0, -0.01]
      merge: {class: fdtrain.engine.merge.Merge, iou: 0.4, evidence: sum, least: 1, overlap: 0.4}
rounds: 10
rule: {class: fdtrain.training.rules.backprop.Backprop, steps: 5000, batch: 1000, lr: 0.02, weight_decay: 0.02}
faces: {degraded: 0.35, roll: 12}
mining: {start: 20000, count: 24000, per_photo: 100, megapixels: 60, stride: 3}
calibration_megapixels: 20
floor: {recall: 0.98, alarms_per_million: 300}
embedded: [rounds=5, rule.batch=250, rule.steps=600, mining.start=4000, mining.count=4000, mining.megapixels=8]
