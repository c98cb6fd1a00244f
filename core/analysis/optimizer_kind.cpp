#include "core/analysis/optimizer_kind.h"

#include "core/conventions/terms.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

bool isInList(std::string_view list, std::string_view key)
{
    const auto keys = split(list, ' ');
    return std::ranges::find(keys, key) != keys.end();
}

bool isKeyOfSomeOptimizer(std::string_view key)
{
    return std::ranges::any_of(
        optimizerSignatures(), [&](const OptimizerSignature& each) { return isInList(each.groupKeys, key); });
}

/// A key that an optimizer of this kind would not have, or "".
std::string foreignKey(const OptimizerSignature& signature, const KeySet& groupKeys, const KeySet& stateKeys)
{
    for (const auto& key : stateKeys) {
        if (!isInList(signature.stateKeys, key)) {
            return key;
        }
    }
    // Scripts tag their groups with keys of their own. Only torch's full set of keys vouches for that.
    const bool mayBeTagged = signature.isTorchOwn && groupKeys.contains("differentiable");
    for (const auto& key : groupKeys) {
        if (!isTerm(Term::GroupBookkeeping, key) && !isInList(signature.groupKeys, key)
            && (!mayBeTagged || isKeyOfSomeOptimizer(key))) {
            return key;
        }
    }
    return {};
}

} // namespace

void inferKind(Optimizer& optimizer, Value group, const KeySet& stateKeys)
{
    KeySet groupKeys;
    for (const auto& member : group.members()) {
        groupKeys.insert(member.key);
    }
    optimizer.kindReason = "Its keys match no optimizer that we know.";
    bool isFirstLike = true;
    for (const auto& signature : optimizerSignatures()) {
        const auto telling = split(signature.telling, ' ');
        if (signature.kind.empty() || !std::ranges::all_of(telling, [&](auto key) {
                return groupKeys.contains(key) || stateKeys.contains(key);
            })) {
            continue;
        }
        if (const auto key = foreignKey(signature, groupKeys, stateKeys); !key.empty()) {
            if (std::exchange(isFirstLike, false)) {
                optimizer.kindReason =
                    fmt::format("It is like {}, but that has no key {}.", signature.kind, key);
            }
            continue;
        }
        const auto decoupled = group["decoupled_weight_decay"];
        optimizer.kind = signature.kind == "Adam" && decoupled.isTrue() ? "AdamW" : signature.kind;
        optimizer.isTorchOwn = signature.isTorchOwn;
        optimizer.kindReason = signature.kind == "Adam" && !decoupled
            ? "Adam or AdamW: this version of PyTorch saves both alike."
            : fmt::format(
                  "Inferred from its keys, such as {}; the class itself is not saved.", telling.front());
        return;
    }
}

} // namespace ckptview
