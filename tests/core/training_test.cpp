#include "core/analysis/module_order.h"
#include "core/formats/json.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "core/report/training_views.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/test_support.h"

#include <cmath>

using namespace ckptview;

class TestTraining : public QObject {
    Q_OBJECT

    static SurveyPtr opened(const std::string& name)
    {
        return surveyOf(openCheckpoint(test::fixture("training/" + name)));
    }

    static Value expected()
    {
        static const JsonDocument document(test::contentsOf(test::fixture("training/expected.json")));
        return document.root();
    }

    static bool isNear(double ours, double theirs)
    {
        return std::abs(ours - theirs) <= 1e-9 * theirs + 1e-15;
    }

    static QString keysOf(const Table& table) { return test::spaced(table.columns, &Column::key); }

private Q_SLOTS:
    void aScheduleIsWhatTheRealSchedulerDid_data()
    {
        QTest::addColumn<QString>("name");
        QTest::addColumn<QString>("file");
        for (const auto& member : expected()["rates"].members()) {
            const auto name = QString::fromStdString(member.key);
            QTest::newRow(member.key.c_str()) << name << QString("schedules/%1.pt").arg(name);
        }
        QTest::newRow("a Trainer's folder") << "trainer_cosine" << "checkpoint-13";
    }

    void aScheduleIsWhatTheRealSchedulerDid()
    {
        QFETCH(QString, name);
        QFETCH(QString, file);
        const auto schedule = schedulesOf(*opened(file.toStdString())).at(0);
        QVERIFY2(!schedule.lines.empty(), schedule.remark.c_str());
        QCOMPARE(schedule.now, 13);
        QVERIFY(schedule.steps.size() > 13);
        const auto rates = expected()["rates"][name.toStdString()];
        for (const auto& line : schedule.lines) {
            for (std::size_t step = 0; step < std::min(rates.size(), line.rates.size()); ++step) {
                QVERIFY2(isNear(line.rates[step], rates.at(step).at(line.group).number().value()),
                    qPrintable(QString("step %1: %2").arg(step).arg(line.rates[step])));
            }
        }
    }

    void aScheduleThatIsNotDeterminedSaysWhy_data()
    {
        QTest::addColumn<QString>("reason");
        QTest::newRow("lambda") << "Python function";
        QTest::newRow("lambda_inside") << "Python function";
        QTest::newRow("plateau") << "a metric stalls";
        QTest::newRow("subclass") << "no key warmup";
        QTest::newRow("overridden")
            << "group 1 a rate of 0.01 at scheduler step 13, but the optimizer saved 0.003";
        QTest::newRow("trainer_own") << "was logged";
    }

    void aScheduleThatIsNotDeterminedSaysWhy()
    {
        QFETCH(QString, reason);
        const auto schedule =
            schedulesOf(*opened(std::string("schedules/") + QTest::currentDataTag() + ".pt")).at(0);
        QVERIFY(schedule.lines.empty());
        QVERIFY2(contains(schedule.remark, reason.toStdString()), schedule.remark.c_str());
    }

    void anAbsurdScheduleIsRefusedAndALongOneSampled()
    {
        const auto planned = [](const QString& state) {
            return schedulesOf(*test::madeSurvey("{'s': {'base_lrs': [1], '_last_lr': [1], " + state + "}}"))
                .at(0);
        };
        for (const auto* state :
            {"'last_epoch': 0, 'T_max': 0, 'eta_min': 0", "'last_epoch': 0, 'T_max': 1e300, 'eta_min': 0",
                "'last_epoch': -5, 'gamma': 1", "'last_epoch': 1e300, 'gamma': 1",
                "'last_epoch': 0, '_schedulers': [1], '_milestones': []"}) {
            QVERIFY2(planned(state).lines.empty(), state);
        }
        const auto schedule = planned("'last_epoch': 7, 'T_max': 1e12, 'eta_min': 0");
        QCOMPARE(schedule.steps.size(), 100'002U);
        QCOMPARE(schedule.steps[1], 7);
        QCOMPARE(schedule.lines.at(0).rates[50'001], 0.5);
    }

    void adamsUpdateIsTheStepThatTorchTook()
    {
        for (const auto& [name, steps] : expected()["updates"].members()) {
            Progress progress;
            const auto measured = adamUpdatesOf(opened(name + ".pt"), progress);
            QCOMPARE(measured->updates.size(), steps.size());
            for (const auto& update : measured->updates) {
                const auto theirs = steps[update.slot->name];
                QVERIFY2(
                    isNear(update.updateRms(), theirs.at(0).number().value()), update.slot->name.c_str());
                QVERIFY(isNear(update.relative().value(), *theirs.at(0).number() / *theirs.at(1).number()));
            }
            QVERIFY(contains(measured->notes.at(0), "1 parameter with no saved moments"));
            QCOMPARE(progress.fraction(), 1);
        }
    }

    void otherOptimizersAreNotTakenForAdam()
    {
        Progress progress;
        const auto measured = adamUpdatesOf(opened("defaults.pt"), progress);
        QCOMPARE(
            test::spaced(measured->updates, [](const SlotUpdate& update) { return update.optimizer->path; }),
            "Adam AdamW");
        QCOMPARE(measured->notes.size(), 12U);
    }

    void anUntouchedOptimizerShowsOnlyItsRate()
    {
        const auto survey = opened("defaults.pt");
        QCOMPARE(survey->training.optimizers.size(), 14U);
        for (const auto& optimizer : survey->training.optimizers) {
            const auto settings = groupSettingsOf({.optimizers = {optimizer}});
            QVERIFY2(settings.shared.rows == settings.defaults + 1,
                (optimizer.path + ": " + Datum(rowAsMap(settings.shared, 1)).text()).c_str());
            QCOMPARE(settings.shared.columns[0].textAt(0), "lr");
        }
    }

    void settingsThatDifferBecomeColumns()
    {
        const auto settings = groupSettingsOf(opened("amsgrad.pt")->training);
        QCOMPARE(keysOf(settings.groups), "group tensors lr eps names");
        QCOMPARE(settings.shared.rows - settings.defaults, 2U);
        QCOMPARE(settings.shared.columns[0].textAt(1), "amsgrad");
    }

    void aFamilysOrderIsThatOfTheVersionThatWroteIt()
    {
        // Both versions save a ViT under these names, but version 5 keeps its norms before its MLP.
        const std::vector<std::string_view> names{
            "vit.encoder.layer.0.intermediate.dense.bias", "vit.encoder.layer.0.layernorm_before.bias"};
        for (const auto& [version, first] : {std::pair("4.57.1", 0U), {"5.27.1", 1U}}) {
            const auto checkpoint = test::madeCheckpoint(
                QString("{'model_type': 'vit', 'transformers_version': '%1'}").arg(version));
            Part config;
            config.role = PartRole::Config;
            config.key = "config";
            config.root = checkpoint->rootId;
            checkpoint->parts.push_back(std::move(config));
            const auto orders = transformersOrders(*checkpoint, names);
            QCOMPARE(orders.size(), 1U);
            QCOMPARE(orders[0].at(0), first);
        }
    }

    void aTrainersParametersAreNamedByOrder()
    {
        const auto survey = opened("checkpoint-13");
        const auto& undecayed = test::slotsOf(survey->training.optimizers.at(0).groups.at(1));
        QCOMPARE(undecayed.at(1).name, "model.layers.0.post_attention_layernorm.weight");
        QVERIFY(contains(namesBasisText(survey->training), "probable, from the order"));
    }
};

CKPTVIEW_TEST(TestTraining)
#include "training_test.moc"
