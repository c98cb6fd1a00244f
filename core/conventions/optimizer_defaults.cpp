#include "core/conventions/optimizer_defaults.h"

#include "core/io/text.h"

#include <optional>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// As Datum::text() writes them. The first row holds for every kind, unless its own says otherwise.
constexpr std::pair<std::string_view, std::string_view> kOptimizerDefaults[] = {
    {"",
        "maximize=False;foreach=None;capturable=False;differentiable=False;fused=None;amsgrad=False;weight_"
        "decay=0;decoupled_weight_decay=False"},
    {"Keras",
        "use_ema=False;ema_momentum=0.99;beta_1=0.9;beta_2=0.999;epsilon=1e-07;momentum=0;nesterov=False;rho="
        "0.9;centered=False;decay=0"},
    {"SGD", "momentum=0;dampening=0;nesterov=False"},
    {"Adam", "betas=[0.9, 0.999];eps=1e-08"},
    {"AdamW", "betas=[0.9, 0.999];eps=1e-08;weight_decay=0.01;decoupled_weight_decay=True"},
    {"Adamax", "betas=[0.9, 0.999];eps=1e-08"},
    {"RAdam", "betas=[0.9, 0.999];eps=1e-08"},
    {"NAdam", "betas=[0.9, 0.999];eps=1e-08;momentum_decay=0.004"},
    {"RMSprop", "momentum=0;alpha=0.99;eps=1e-08;centered=False"},
    {"Adagrad", "lr_decay=0;eps=1e-10;initial_accumulator_value=0"},
    {"Adadelta", "rho=0.9;eps=1e-06"},
    {"Adafactor", "beta2_decay=-0.8;eps=[None, 0.001];d=1"},
    {"ASGD", "lambd=0.0001;alpha=0.75;t0=1000000"},
    {"Rprop", "etas=[0.5, 1.2];step_sizes=[1e-06, 50]"},
    {"Muon",
        "weight_decay=0.1;momentum=0.95;nesterov=True;ns_coefficients=[3.4445, -4.775, "
        "2.0315];eps=1e-07;ns_steps=5;adjust_lr_fn=None"},
    {"LBFGS",
        "max_iter=20;max_eval=25;tolerance_grad=1e-07;tolerance_change=1e-09;history_size=100;line_search_fn="
        "None"},
};

} // namespace

bool isOptimizerDefault(std::string_view kind, std::string_view key, const Datum& value)
{
    std::optional<std::string_view> usual;
    bool isKnownKind = false;
    for (const auto& [owner, settings] : kOptimizerDefaults) {
        isKnownKind = isKnownKind || (owner == kind && !kind.empty());
        for (const auto setting :
            owner.empty() || owner == kind ? split(settings, ';') : std::vector<std::string_view>()) {
            usual = beforeLast(setting, '=') == key ? lastPart(setting, '=') : usual;
        }
    }
    // Of another library's optimizer, only the switches that are off can be taken for defaults.
    if (!usual || (!isKnownKind && value.number() && value.get<bool>() == nullptr)) {
        return false;
    }
    const auto number = value.get<bool>() == nullptr ? value.number() : std::nullopt;
    return *usual == (value.isBlank() ? "None" : number ? wholeIfItIs(*number).text() : value.text());
}

} // namespace ckptview
