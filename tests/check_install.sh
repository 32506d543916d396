#!/usr/bin/env bash
# Installs the last commit in a new virtual environment outside the checkout, and trains each algorithm.
# usage: check_install.sh wheel|git [PYTHON]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"${2:-python3.14}" -m venv venv
source venv/bin/activate
package="git+file://$checkout"
if [ "$1" = wheel ]; then
    pip wheel --quiet --no-deps "$package"
    package=$(echo cs285-*.whl)
fi
pip install --quiet "$package"
cs285 ac -n 2 --logdir ac
cs285 dqn --env_name Acrobot-v1 --num_timesteps 2000
cs285 dqn --num_timesteps 2000 -eb 0
cs285 ppo --num_timesteps 2000
cs285 trpo --num_timesteps 2000
cs285 pg -n 2
cs285 sac --env_name Pendulum-v1 --num_timesteps 2000
cs285 bc --env_name CartPole-v1 --do_dagger -n 2
cs285 mb --env_name obstacles-cs285-v0 -n 1
cs285 mbpo --env_name obstacles-cs285-v0 -n 1
cs285 explore --env_name PointmassEasy-v0 --num_timesteps 2000
for algorithm in cql awac iql; do
    cs285 $algorithm --env_name PointmassEasy-v0 -n 1
done
cs285 sweep hw3-ac-cartpole -n 2 -ntu 10 -ngsptu 10
cs285 plot ac --reference
cs285 eval ac --episodes 1 --video ac.mp4
echo "Installed from $1, on $(python --version)."
