// RLtools' own Pendulum, under the name that its Python package looks for.
#include <rl_tools/rl/environments/pendulum/operations_cpu.h>

template <typename T, typename TI>
using ENVIRONMENT_FACTORY = rl_tools::rl::environments::Pendulum<rl_tools::rl::environments::pendulum::Specification<T, TI>>;

// Steps the environment with no agent, so that it can be timed. The result keeps the work from being optimized away.
extern "C" float swing(int steps) {
    namespace rlt = rl_tools;
    using Device = rlt::devices::DEVICE_FACTORY<>;
    using TI = Device::index_t;
    using Environment = ENVIRONMENT_FACTORY<float, TI>;
    Device device;
    Device::SPEC::RANDOM::ENGINE<> rng;
    Environment environment;
    Environment::Parameters parameters;
    Environment::State state, next;
    rlt::Matrix<rlt::matrix::Specification<float, TI, 1, 1, false>> action;
    rlt::Matrix<rlt::matrix::Specification<float, TI, 1, 3, false>> seen;
    rlt::init(device, rng, 0);
    rlt::set(action, 0, 0, 0.5f);
    float total = 0;
    for (int step = 0; step < steps; step++) {
        if (step % Environment::EPISODE_STEP_LIMIT == 0) {
            rlt::sample_initial_state(device, environment, parameters, state, rng);
        }
        rlt::step(device, environment, parameters, state, action, next, rng);
        rlt::observe(device, environment, parameters, next, Environment::Observation{}, seen, rng);
        total += rlt::reward(device, environment, parameters, state, action, next, rng);
        total += rlt::get(seen, 0, 0) + rlt::get(seen, 0, 1) + rlt::get(seen, 0, 2);
        state = next;
    }
    return total;
}
