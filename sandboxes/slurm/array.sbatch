#!/usr/bin/env bash
# One attempt for each task of a Slurm array, in Apptainer. Arguments go to `mlebench run`.
#
#   sbatch --array=0-224 sandboxes/slurm/array.sbatch --model openai/gpt-4o     # 75 competitions × 3 seeds
#   mlebench report logs/slurm
#
# The same command again finishes what is missing. Fit the lines below to your nodes: an attempt takes its whole job.
#SBATCH --job-name=mlebench
#SBATCH --gpus=1
#SBATCH --cpus-per-task=36
#SBATCH --mem=489G
#SBATCH --time=26:00:00
#SBATCH --requeue
set -euo pipefail

split=${SPLIT:-full}
logs=${LOGS:-logs/slurm} # one folder for each model and scaffold
task=${SLURM_ARRAY_TASK_ID:?Submit this with sbatch --array=0-N, where N is competitions × seeds - 1}

listing=$(mlebench list --split "$split" --json)
mapfile -t competitions < <(python3 -c '
import json, sys
print(*sorted(each["id"] for each in json.load(sys.stdin)["competitions"]), sep="\n")' <<<"$listing")
competition=${competitions[task % ${#competitions[@]}]}
seed=$((task / ${#competitions[@]} + 1))

exec mlebench run --sandbox apptainer --split "$split" --competition "$competition" \
  --seeds 1 -T first_seed=$seed --log-dir "$logs/$competition-$seed" --display plain "$@"
