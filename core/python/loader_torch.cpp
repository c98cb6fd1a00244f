#include "core/analysis/trees.h"
#include "core/convert/selection.h"
#include "core/io/text.h"
#include "core/python/loader_pretrained.h"
#include "core/python/loader_torch_files.h"
#include "core/python/loader_torch_groups.h"

namespace ckptview::loader {
namespace {

/// The saved keys that a scheduler's constructor is given. Loading its state restores the rest.
const std::map<std::string_view, std::vector<std::string_view>>& schedulerArguments()
{
    static const std::map<std::string_view, std::vector<std::string_view>> arguments{
        {"StepLR", {"step_size", "gamma"}},
        {"MultiStepLR", {"gamma"}},
        {"ExponentialLR", {"gamma"}},
        {"CosineAnnealingLR", {"T_max"}},
        {"CosineAnnealingWarmRestarts", {"T_0"}},
        {"LinearLR", {"total_iters"}},
        {"PolynomialLR", {"total_iters"}},
        {"ConstantLR", {"total_iters"}},
        {"ReduceLROnPlateau", {"patience"}},
        {"OneCycleLR", {"total_steps", "cycle_momentum"}},
        {"CyclicLR", {"cycle_momentum"}},
    };
    return arguments;
}

/// Leaves the model's tensors in `state`.
void addTorchConversion(PythonScript& script, const Survey& survey)
{
    std::vector<std::string> options;
    if (survey.checkpoint->format->loader == PythonLoader::MindSpore) {
        options = {"--names", "torch"};
    }
    addConversion(script, survey, "weights.pt", options, "state = torch.load(converted, weights_only=True)");
}

bool isWholeModule(Value value)
{
    return value.part(StandsFor) && value.part(State)["_modules"];
}

bool isPeftAdapter(const Checkpoint& checkpoint, const Network& network)
{
    const bool isMain = !checkpoint.parts.empty() && checkpoint.parts.front().key == network.path;
    return checkpoint.config(childPath(isMain ? "" : network.path, "adapter_config"))["peft_type"]
        && network.prefix.empty();
}

/// Writes the lines that rebuild the networks and resume their training.
class TorchResumer {
public:
    TorchResumer(PythonScript& script, const Survey& survey)
        : m_script(script)
        , m_survey(survey)
        , m_training(survey.training)
        , m_files(script, survey)
        , m_groups(survey)
    {
    }

    void write()
    {
        const auto& model = m_survey.model();
        if (addPretrainedModel(m_script, m_survey)) {
            if (needsDecoding(m_survey) || m_survey.decoded->decoding.isPartial) {
                return;
            }
            finishNetwork(model, isPeftAdapter(*m_survey.checkpoint, model));
        } else {
            const auto saved = reachNetwork(model);
            if (!m_survey.hasModel() || isBatch(m_survey)
                || m_survey.checkpoint->format->loader == PythonLoader::NumPyArray
                || (saved && !saved->value.meaning().is(Kind::Dict))) {
                // A batch, a single tensor or bare training state: there is no network to build.
                if (!saved) {
                    addTorchConversion(m_script, m_survey);
                }
                return;
            }
            addNetwork(model, saved);
        }
        const auto trained = trainedParameters();
        const auto isTrainedAndNew = [&](TensorId id) { return trained.contains(id) && !m_groups.has(id); };
        for (const auto& network : m_survey.networks) {
            if (!network.isUnion && std::ranges::any_of(network.tensors, isTrainedAndNew)) {
                if (const auto other = reachNetwork(network)) {
                    addNetwork(network, other);
                }
            }
        }
        std::vector<std::string> unloaded;
        for (const auto& network : m_survey.networks) {
            if (network.isEma && &network != &model) {
                m_script.line("# The file also has averaged weights, at {}.", pythonString(network.path));
            } else if (!network.isUnion && !network.tensors.empty()
                && !m_groups.has(network.tensors.front())) {
                unloaded.push_back(pythonString(network.path));
            }
        }
        if (!unloaded.empty()) {
            m_script.line("# The weights at {} are not loaded here.", listed(unloaded));
        }
        addTrainingState();
        addRankAdvice();
    }

private:
    using Reached = TorchFiles::Reached;

    std::optional<Reached> reachNetwork(const Network& network)
    {
        return network.isUnion || needsDecoding(m_survey) ? std::nullopt : m_files.reach(network.path);
    }

    std::set<TensorId> trainedParameters() const
    {
        std::set<TensorId> trained;
        for (const auto& optimizer : m_training.optimizers) {
            for (const auto& group : optimizer.groups) {
                for (const auto& slot : group.slots) {
                    trained.insert(slot.parameter);
                }
            }
        }
        return trained;
    }

    void addNetwork(const Network& network, const std::optional<Reached>& saved)
    {
        const auto variable = numbered("model", m_groups.networkCount());
        const bool isAdapter = isPeftAdapter(*m_survey.checkpoint, network);
        if (!saved) {
            addTorchConversion(m_script, m_survey);
        }
        m_script.paragraph();
        if (saved && isWholeModule(saved->value)) {
            m_script.line("{} = {}{}  # Pickled whole, so its classes must be importable.", variable,
                saved->expression, unwrapping(network.prefix));
        } else if (isAdapter) {
            // peft saves its keys without the adapter's name, so load_state_dict would match none.
            m_script.require("from peft import set_peft_model_state_dict");
            m_script.line("{0} = build_{0}()  # Your base model, with this adapter active.", variable);
            m_script.line("set_peft_model_state_dict({0}, {1}, {0}.active_adapter)", variable,
                saved ? saved->expression : "state");
        } else {
            auto state = saved ? saved->expression : "state";
            if (saved && !network.prefix.empty()) {
                m_script.line("state = {{key.removeprefix({}): value for key, value in {}.items()}}",
                    pythonString(network.prefix), state);
                state = "state";
            }
            m_script.line("{0} = build_{0}()  # Your network, as it was when the file was saved.", variable);
            if (m_survey.checkpoint->format->loader == PythonLoader::Safetensors) {
                m_script.line("# safetensors keeps one name of tied weights. If the others are missed, pass "
                              "strict=False.");
            }
            m_script.line("{}.load_state_dict({})", variable, state);
        }
        finishNetwork(network, isAdapter);
    }

    void finishNetwork(const Network& network, bool isAdapter)
    {
        if (m_groups.networkCount() == 0) {
            m_script.line(R"(device = "cuda" if torch.cuda.is_available() else "cpu")");
        }
        m_script.line("{}.to(device)", numbered("model", m_groups.networkCount()));
        m_groups.add(network, isAdapter);
    }

    /// A prefix is made of "module." and "_orig_mod.", which are attributes of the wrappers.
    static std::string unwrapping(const std::string& prefix)
    {
        const bool isPlain = prefix.find_first_not_of("abcdefghijklmnopqrstuvwxyz_.") == std::string::npos;
        return prefix.empty() || !isPlain ? "" : "." + prefix.substr(0, prefix.size() - 1);
    }

    void addOptimizer(const Optimizer& optimizer, std::size_t index)
    {
        m_groups.write(m_script, index);
        const auto variable = numbered("optimizer", index);
        if (!optimizer.isTorchOwn || !isClassName(optimizer.kind)) {
            m_script.line("{0} = build_{0}(groups)  # It is none of torch.optim's.", variable);
            return;
        }
        if (optimizer.kind == "Adam"
            && optimizer.groups.front().setting("decoupled_weight_decay").isBlank()) {
            m_script.line("# Or AdamW: the PyTorch that wrote this file saved both alike.");
        }
        m_script.line("{} = torch.optim.{}(groups, lr={})", variable, optimizer.kind, rateOf(optimizer));
    }

    static std::string rateOf(const Optimizer& optimizer)
    {
        return pythonNumber(optimizer.groups.front().setting("lr")).value_or("1e-3");
    }

    void addScheduler(const Scheduler& scheduler, std::size_t index)
    {
        const auto variable = numbered("scheduler", index);
        const bool arePaired = m_training.optimizers.size() == m_training.schedulers.size();
        const bool isOwnerKnown = arePaired || m_training.optimizers.size() == 1;
        const auto owner = arePaired ? index : 0;
        const auto keys = schedulerArguments().find(scheduler.kind);
        auto arguments = numbered("optimizer", owner);
        if (keys == schedulerArguments().end() || !isOwnerKnown) {
            m_script.line(
                "{0} = build_{0}({1})  # As in training: the file does not hold all that defines it.",
                variable, arguments);
            return;
        }
        const auto rate = rateOf(m_training.optimizers[owner]);
        arguments += scheduler.kind == "MultiStepLR" ? ", milestones=[]"
            : scheduler.kind == "OneCycleLR"         ? ", max_lr=" + rate
            : scheduler.kind == "CyclicLR"           ? fmt::format(", base_lr={0}, max_lr={0}", rate)
                                                     : "";
        for (const auto key : keys->second) {
            if (const auto number = pythonNumber(memberOf(scheduler.state, key))) {
                arguments += fmt::format(", {}={}", key, *number);
            }
        }
        m_script.line("{} = torch.optim.lr_scheduler.{}({})", variable, scheduler.kind, arguments);
    }

    void restore(const std::string& variable, const std::string& path)
    {
        const auto saved = m_files.reach(path);
        if (!saved) {
            m_script.line("# The state at {} cannot be loaded here.", pythonString(path));
            return;
        }
        if (m_survey.checkpoint->format->loader == PythonLoader::TorchDistributed
            && saved->value["param_groups"].at(0)["params"].at(0).integer()) {
            m_script.line("# Sharding turned the ids into strings, which would match no parameter.");
            m_script.line(
                R"({0}["state"] = {{int(key): value for key, value in {0}.get("state", {{}}).items()}})",
                saved->expression);
        }
        m_script.line("{}.load_state_dict({}{})", variable, saved->expression,
            saved->value.is(Kind::Object) && !saved->value.part(DictItems) ? ".state_dict()" : "");
    }

    void addTrainingState()
    {
        const auto& optimizers = m_training.optimizers;
        const bool resumes = !optimizers.empty()
            && m_survey.checkpoint->format->loader != PythonLoader::MindSpore
            && std::ranges::none_of(optimizers, [](const Optimizer& each) { return each.groups.empty(); });
        m_script.paragraph();
        if (resumes && m_files.reach(optimizers.front().path)) {
            m_script.line(
                "# Build everything first: loading then restores each setting, the current rate too.");
            for (std::size_t i = 0; i < optimizers.size(); ++i) {
                addOptimizer(optimizers[i], i);
            }
            for (std::size_t i = 0; i < m_training.schedulers.size(); ++i) {
                addScheduler(m_training.schedulers[i], i);
            }
            for (std::size_t i = 0; i < optimizers.size(); ++i) {
                restore(numbered("optimizer", i), optimizers[i].path);
            }
            for (std::size_t i = 0; i < m_training.schedulers.size(); ++i) {
                restore(numbered("scheduler", i), m_training.schedulers[i].path);
            }
        } else if (!optimizers.empty()) {
            m_script.line("# Only the weights are loaded, not the optimizer's state.");
            return;
        }
        if (m_training.scaler && m_training.scaler->isApex) {
            m_script.line("# The loss scaler at {} is apex's: give it to amp.load_state_dict.",
                pythonString(m_training.scaler->path));
        } else if (m_training.scaler && !m_training.scaler->isDeepSpeed) {
            m_script.line("scaler = torch.amp.GradScaler(device)");
            restore("scaler", m_training.scaler->path);
        }
        for (const auto& [variable, counter] :
            {std::pair{"epoch", &m_training.epoch}, {"step", &m_training.step}}) {
            const auto number = pythonNumber(counter->value);
            if (const auto saved = number ? m_files.reach(counter->path) : std::nullopt) {
                m_script.line("{} = {}  # {}", variable, saved->expression, number.value_or(""));
            }
        }
    }

    void addRankAdvice()
    {
        const auto& checkpoint = *m_survey.checkpoint;
        if (checkpoint.layout == "ranks") {
            m_script.line("# These weights are one rank's share: the files do not say how the ranks join.");
        }
        const auto rank = std::ranges::find_if(checkpoint.parts,
            [](const Part& part) { return part.name.ends_with("_optim_states.pt") && part.location; });
        if (rank != checkpoint.parts.end()) {
            const auto step = folderOf(absolutePath(rank->location.path));
            m_script.line("# DeepSpeed resumes it with engine.load_checkpoint({}, {}).",
                pythonString(folderOf(step)), pythonString(fileNameOf(step)));
        }
    }

    PythonScript& m_script;
    const Survey& m_survey;
    const TrainingState& m_training;
    TorchFiles m_files;
    TorchGroups m_groups;
};

} // namespace

void writeForPyTorch(PythonScript& script, const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    if (addPipelineAdapter(script, survey)) {
        return;
    }
    script.require("import torch");
    if (isTree(checkpoint)) {
        addTorchConversion(script, survey);
        script.paragraph();
        script.line("# Names and layouts are as saved. PyTorch wants a Dense kernel as kernel.T,");
        script.line("# and a Conv2D kernel as kernel.permute(3, 2, 0, 1).");
        return;
    }
    const bool isScript = checkpoint.format->loader == PythonLoader::TorchJit;
    if ((isScript || checkpoint.format->loader == PythonLoader::TorchExport) && isLoadableAsItIs(checkpoint)
        && !runsCodeOnLoading(checkpoint)) {
        const auto path = pathLiteral(checkpoint.files().front()->path());
        script.line("# The file holds a program beside its weights: load only one that you trust.");
        if (isScript) {
            script.line(R"(if hasattr(torch.jit, "load"):)");
            script.line(R"(    model = torch.jit.load({}, map_location="cpu"))", path);
            script.line("    state = model.state_dict()");
            script.line("else:  # New releases have no TorchScript, and can take only the weights.");
            script.indent();
            addTorchConversion(script, survey);
        } else {
            script.line("model = torch.export.load({}).module()", path);
        }
        return;
    }
    TorchResumer(script, survey).write();
}

} // namespace ckptview::loader
