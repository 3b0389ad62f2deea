about:
  paper: Rowley, Baluja and Kanade, "Neural Network-Based Face Detection", PAMI 1998
  category: appearance
  idea: >-
    Three of Rowley's networks start from different weights and mine their own false alarms, so they err in different places.
    Nearby hits are merged, and a small network arbitrates between the three.
  published:
    B: {3: 78.1, 15: 87.1, 64: 92.9}
    A: {4: 69.2, 15: 78.7, 90: 84.6}
  trained_on: [caltech_webfaces, mtfl, wider_sample, scenery]
seed: 0
detector:
  class: fdtrain.engine.scanner.WindowDetector
  pyramid_step: 1.2
  stride: 2
  pad: 2
  even_odds: 30.0
  stages:
    # Early rejection: a small network of the same kind, folded into a convolution.
    - class: fdtrain.engine.stage.Stage
      scorer: {class: fdtrain.models.rowley.RowleyNet, copies: 3}
      normalise: plane
      box: [0.82, 1.07, 0, -0.01]
    - class: fdtrain.engine.stage.Stage
      scorer:
        class: fdtrain.engine.ensemble.FilterEnsemble
        members:
          - {class: fdtrain.models.rowley.RowleyNet, copies: 7}
          - {class: fdtrain.models.rowley.RowleyNet, copies: 7}
          - {class: fdtrain.models.rowley.RowleyNet, copies: 7}
      normalise: equalise
      box: [0.82, 1.07, 0, -0.01]
      shifts: [0, 1] # the places that the stride skipped
      merge:
        class: fdtrain.engine.merge.Merge
        iou: 0.5
        least: 2 # the paper's threshold heuristic
        overlap: 0.4 # and its overlap elimination
        arbiter: {class: fdtrain.engine.ensemble.Arbiter, members: 3}
rounds: 5
rule: {class: fdtrain.training.rules.backprop.Backprop, steps: 3300, batch: 768, lr: 0.02, weight_decay: 0.02}
faces: {turn: [0, 0.15], degraded: 0.4, roll: 12.0}
mining: {start: 50000, count: 28000, per_photo: 150, megapixels: 70, stride: 3}
floor: {recall: 0.98, alarms_per_million: 400}
validation_megapixels: 5
calibration_megapixels: 15
lessons:
  - stage: 0
    rounds: 2
    faces: {shift: 0.05}
    mining: {start: 150000, count: 60000, megapixels: 150}
    floor: {recall: 0.995, alarms_per_million: 12000}
  - {stage: 1, member: 0}
  - {stage: 1, member: 1}
  - {stage: 1, member: 2}
recipe: {function: fdtrain.training.recipes.arbiter.teach_arbiter, megapixels: 20}
embedded:
  - rounds=2
  - "rule={batch: 250, steps: 300}"
  - "mining={start: 4000, count: 3000, megapixels: 4}"
  - recipe.megapixels=2
  - validation_megapixels=1
  - calibration_megapixels=3
