#include "core/analysis/compare/settings_diff.h"

#include "core/analysis/optimizers.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/cancel.h"
#include "core/io/text.h"

#include <unordered_map>

namespace ckptview {
namespace {

class SettingsFlattener {
public:
    explicit SettingsFlattener(const Checkpoint& checkpoint)
        : m_budget(100'000 + 2 * checkpoint.values.size())
    {
        for (const auto& part : checkpoint.parts) {
            if (part.role == PartRole::Config && !part.isInTree && part.root != kNoValue) {
                visit(checkpoint.values[part.root], part.key);
            }
        }
        visit(checkpoint.root(), "");
        // GGUF has its metadata in the tree as well.
        const auto inTree = checkpoint.root()["metadata"];
        for (const auto& [key, value] : checkpoint.metadata) {
            if (key != "records" && !inTree[key]) {
                m_settings.emplace_back("metadata/" + key, value);
            }
        }
    }

    Datum::Map take() { return std::move(m_settings); }

private:
    void visit(Value raw, const std::string& path)
    {
        constexpr std::size_t kDeepestSetting = 16;
        const auto value = raw.meaning();
        // A learning rate can be a tensor, and is a setting all the same.
        if (value.is(Kind::Tensor) && contains(path, "param_groups/") && value.array()->elements == 1) {
            m_settings.emplace_back(path, settingOf(value));
        }
        if (value.is(Kind::Tensor) || m_ancestors.size() > kDeepestSetting
            || std::ranges::find(m_ancestors, value.id()) != m_ancestors.end()) {
            return;
        }
        const auto cost = 1 + value.items().size() + (value.text().size() + path.size()) / 64;
        if (cost > m_budget) {
            return;
        }
        m_budget -= cost;
        throwIfCancelled();

        const auto isPlain = [&] {
            return std::ranges::all_of(value.list(),
                [](Value item) { return item.meaning().items().empty() && !item.is(Kind::Tensor); });
        };
        const bool hasAttributes = value.part(State) || value.part(DictItems) || value.part(ListItems);
        if (!value.is(Kind::Dict) && !hasAttributes && isPlain()) {
            m_settings.emplace_back(path,
                value.is(Kind::Set) ? sortedSet(value)
                                    : value.toDatum(value.is(Kind::Object) ? 100 : 1'000'000));
            return;
        }
        m_ancestors.push_back(value.id());
        for (const auto& [key, member] : value.members()) {
            if (!isLog(key, member)) {
                visit(member, childPath(path, key.substr(0, 1000)));
            }
        }
        m_ancestors.pop_back();
    }

    /// "random_crop" and "random_state=42" are settings; a generator's state is a container.
    static bool isLog(std::string_view key, Value value)
    {
        return !value.meaning().items().empty()
            && (isTerm(Term::LogKey, key) || hasWord(key, {"rng"})
                || (hasTerm(Term::RandomWord, key) && hasWord(key, {"state", "states"})));
    }

    /// Python pickles a set in another order on every run.
    static Datum sortedSet(Value set)
    {
        Datum::List items;
        for (const auto item : set.list()) {
            items.push_back(item.toDatum(8));
        }
        std::ranges::sort(items, {}, &Datum::text);
        return items;
    }

    Datum::Map m_settings;
    std::vector<ValueId> m_ancestors;
    std::size_t m_budget;
};

} // namespace

Datum::Map settingsOf(const Checkpoint& checkpoint)
{
    return SettingsFlattener(checkpoint).take();
}

SettingKind settingKindOf(std::string_view key)
{
    const auto last = lastPart(key, '/');
    if (isTerm(Term::NotASetting, last)) {
        return SettingKind::Progress;
    }
    const auto holder = beforeLast(key, '/');
    if (contains(key, "param_groups/")) {
        // A schedule moves the rate, and the rest stays as it was chosen.
        return isOneOf(last, {"lr", "step"}) ? SettingKind::Progress : SettingKind::Optimizer;
    }
    if ((hasTerm(Term::ConfigurationWord, holder) || isOneOf(lastPart(holder, '/'), {"opt", "hyp"}))
        && !hasWord(holder, {"callback", "callbacks"})) {
        return SettingKind::Chosen;
    }
    return hasWord(holder, {"scheduler", "schedulers"}) && !isTerm(Term::SchedulerCounter, last)
        ? SettingKind::Optimizer
        : SettingKind::Progress;
}

std::vector<SettingChange> changedSettings(const Checkpoint& a, const Checkpoint& b)
{
    const auto before = settingsOf(a);
    const auto after = settingsOf(b);
    std::unordered_map<std::string_view, const Datum*> unmatched;
    for (const auto& [key, value] : after) {
        unmatched.emplace(key, &value);
    }
    std::vector<SettingChange> changes;
    for (const auto& [key, value] : before) {
        const auto found = unmatched.extract(key);
        if (found ? value != *found.mapped() : !value.isBlank()) {
            changes.push_back({key, value, found ? *found.mapped() : Datum(Blank::NotApplicable)});
        }
    }
    for (const auto& [key, value] : after) {
        if (unmatched.contains(key) && !value.isBlank()) {
            changes.push_back({key, Blank::NotApplicable, value});
        }
    }
    std::vector<SettingChange> ordered;
    for (const auto kind : {SettingKind::Chosen, SettingKind::Optimizer, SettingKind::Progress}) {
        std::ranges::copy_if(changes, std::back_inserter(ordered),
            [&](const SettingChange& change) { return settingKindOf(change.key) == kind; });
    }
    return ordered;
}

} // namespace ckptview
