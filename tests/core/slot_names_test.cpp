#include "tests/support/made_checkpoint.h"
#include "tests/support/test_support.h"

#include <random>
#include <set>

using namespace ckptview;

class TestSlotNames : public QObject {
    Q_OBJECT

    /// For each group, each slot's length; 0 for a slot without state.
    using Groups = std::vector<std::vector<int>>;

    static QString optimizerOf(const Groups& groups)
    {
        QStringList state;
        QStringList saved;
        for (int id = 0; const auto& group : groups) {
            QStringList ids;
            for (const int length : group) {
                if (length > 0) {
                    state << QString("'%1': {'exp_avg': '@%2'}").arg(id).arg(length);
                }
                ids << QString::number(id++);
            }
            saved << "{'params': [" + ids.join(',') + "]}";
        }
        return "'optimizer': {'state': {" + state.join(',') + "}, 'param_groups': [" + saved.join(',') + "]}";
    }

    static QString namesIn(const std::shared_ptr<Checkpoint>& checkpoint)
    {
        const auto survey = surveyOf(checkpoint);
        return test::spaced(survey->training.optimizers.at(0).groups, [](const ParamGroup& group) {
            return test::spaced(test::slotsOf(group), [](const Slot& slot) {
                return slot.name.empty() ? "?" : slot.name;
            }).toStdString();
        });
    }

    /// Gives each parameter to each group or to none, and keeps the ways that fit.
    static QString namesByBruteForce(const std::vector<int>& lengths, const Groups& groups)
    {
        std::map<std::pair<std::size_t, std::size_t>, std::set<std::size_t>> options;
        const auto choices = groups.size() + 1;
        for (std::size_t way = 0; way < static_cast<std::size_t>(std::pow(choices, lengths.size())); ++way) {
            std::vector<std::vector<std::size_t>> members(choices);
            for (std::size_t at = 0, rest = way; at < lengths.size(); ++at, rest /= choices) {
                members[rest % choices].push_back(at);
            }
            members.pop_back();
            const bool fits = std::ranges::equal(groups, members, [&](const auto& wanted, const auto& given) {
                return std::ranges::equal(
                    wanted, given, [&](int length, auto at) { return length == 0 || length == lengths[at]; });
            });
            for (std::size_t group = 0; fits && group < groups.size(); ++group) {
                for (std::size_t slot = 0; slot < members[group].size(); ++slot) {
                    options[{group, slot}].insert(members[group][slot]);
                }
            }
        }
        return test::spaced(options, [](const auto& option) {
            return option.second.size() == 1 ? "p." + std::to_string(*option.second.begin()) : "?";
        });
    }

private slots:
    void namesExactlyWhatEveryAssignmentAgreesOn()
    {
        std::mt19937 random(1);
        for (int trial = 0; trial < 300; ++trial) {
            std::vector<int> lengths(2 + random() % 5);
            Groups groups(1 + random() % 3);
            QStringList model;
            for (auto& length : lengths) {
                length = 2 + static_cast<int>(random() % 3);
                model << QString("'p.%1': '@%2'").arg(model.size()).arg(length);
                // Some parameters are left out of the optimizer, and some are in it but frozen.
                if (model.size() == 1 || random() % 5 != 0) {
                    groups[random() % groups.size()].push_back(random() % 6 == 0 ? 0 : length);
                }
            }
            std::erase(groups, std::vector<int>());
            const QString file = "{'model': {" + model.join(',') + "}, " + optimizerOf(groups) + "}";
            QCOMPARE(namesIn(test::madeCheckpoint(file)) + file, namesByBruteForce(lengths, groups) + file);
        }
    }

    void passesOverBuffersAndTiedRepeats()
    {
        const QString model =
            "{'model': {'a.w': '@2 #tie', 'n.running_mean': '@2', 'b.w': '@2', 'c.w': '@2 #tie'}, ";
        QCOMPARE(namesIn(test::madeCheckpoint(model + optimizerOf({{2, 2}}) + "}")), "a.w b.w");
    }

    void sortedFileSettlesOnlyAShapeThatOccursOnce()
    {
        const auto checkpoint = test::madeCheckpoint(
            "{'model': {'a.w': '@2', 'b.w': '@2', 'c.w': '@3'}, " + optimizerOf({{2, 2, 3}}) + "}");
        checkpoint->keepsOrder = false;
        QCOMPARE(namesIn(checkpoint), "? ? c.w");
    }

    void oneOptimizerMayHaveTakenSeveralNetworksInAnyOrder()
    {
        const QString networks = "{'enc': {'e.w': '@3', 'e.b': '@2'}, 'dec': {'d.w': '@4', 'd.b': '@2'}, ";
        QCOMPARE(
            namesIn(test::madeCheckpoint(networks + optimizerOf({{4, 2, 3, 2}}) + "}")), "d.w d.b e.w e.b");
        QCOMPARE(namesIn(test::madeCheckpoint(networks + optimizerOf({{2}}) + "}")), "?");
    }

    void savedNamesAreNotMarkedAsInferred()
    {
        const auto survey =
            test::madeSurvey("{'model': {'module.a.w': '@2', 'module.b.w': '@2'}, 'optimizer': {'state': {},"
                             " 'param_groups': [{'params': [0], 'param_names': ['module.b.w']}]}}");
        const auto& slot = test::slotsOf(survey->training.optimizers.at(0).groups.at(0)).at(0);
        QVERIFY(slot.name == "b.w" && slot.parameter == 1 && !slot.isInferred());
    }
};

CKPTVIEW_TEST(TestSlotNames)
#include "slot_names_test.moc"
