#include "core/analysis/adam_update.h"
#include "core/analysis/keras_schedules.h"
#include "core/analysis/schedule.h"
#include "core/formats/json.h"
#include "core/layouts/opening.h"
#include "core/report/layer_map.h"
#include "tests/support/command_line.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/test_support.h"

#include <QJsonArray>
#include <QRegularExpression>

#include <cmath>
#include <functional>

using namespace ckptview;

/// What the checkpoints of Keras, TensorFlow and JAX mean, by the libraries' own account in facts.json.
class TestFrameworks : public QObject {
    Q_OBJECT

    static std::string fileOf(const std::string& name) { return test::fixture("frameworks/" + name); }

    static SurveyPtr opened(const std::string& name) { return surveyOf(openCheckpoint(fileOf(name))); }

    static Value facts(const std::string& name)
    {
        static const JsonDocument document(test::contentsOf(fileOf("facts.json")));
        return document.root()[name];
    }

    static SurveyPtr madeTree(const QString& json)
    {
        static const Format kTree{.name = "flax", .framework = Framework::Jax};
        const auto checkpoint = test::madeCheckpoint(json);
        checkpoint->format = &kTree;
        return surveyOf(checkpoint);
    }

    static QJsonObject rowNamed(const QJsonObject& diff, const char* name)
    {
        const auto at = test::fieldOf(diff["tensors"], "name").indexOf(name);
        return diff["tensors"].toArray().at(at).toObject();
    }

private Q_SLOTS:
    void theTrainingStateIsTheLibrarysOwn_data()
    {
        QTest::addColumn<QString>("kind");
        QTest::addColumn<QString>("keys");
        QTest::addColumn<bool>("hasRate");
        QTest::addColumn<bool>("hasStep");
        QTest::newRow("adam.keras") << "Adam" << "momentum velocity" << true << true;
        QTest::newRow("amsgrad.keras") << "AdamW" << "average momentum velocity velocity_hat" << true << true;
        QTest::newRow("scaled.keras") << "Adam" << "momentum velocity" << true << true;
        QTest::newRow("rmsprop.weights.h5") << "RMSprop" << "velocity" << true << true;
        QTest::newRow("legacy.h5") << "Adam" << "momentum velocity" << true << true;
        QTest::newRow("keras2.h5") << "Adam" << "m v" << true << true;
        QTest::newRow("keras2.index") << "Adam" << "m v" << true << true;
        QTest::newRow("keras3.index") << "Adam" << "momentum velocity" << true << true;
        QTest::newRow("named.index") << "Adam" << "Adam Adam_1" << false << false;
        QTest::newRow("chain.msgpack") << "Adam-like" << "mu nu" << false << true;
        QTest::newRow("injected.msgpack") << "Adam-like" << "mu nu" << true << true;
        QTest::newRow("masked.msgpack") << "Adam-like" << "mu nu" << false << true;
        QTest::newRow("accumulated.msgpack") << "Momentum" << "trace ema acc_grads" << false << false;
        QTest::newRow("factored.msgpack") << "Adafactor" << "v_row v_col v" << false << true;
        QTest::newRow("nnx.msgpack") << "Adam-like" << "mu nu" << false << true;
        QTest::newRow("haiku.msgpack") << "RMSprop-like" << "nu" << false << false;
    }

    void theTrainingStateIsTheLibrarysOwn()
    {
        QFETCH(QString, kind);
        QFETCH(QString, keys);
        QFETCH(bool, hasRate);
        QFETCH(bool, hasStep);
        const auto survey = opened(QTest::currentDataTag());
        const auto expected = facts(QTest::currentDataTag());
        QCOMPARE(survey->totals.parameters, expected["parameters"].asCount("parameters"));
        QCOMPARE(survey->training.step.value.number(), expected["step"].number());
        QCOMPARE(survey->training.learningRate(), hasRate ? std::optional(0.25) : std::nullopt);
        QCOMPARE(survey->training.optimizers.size(), 1U);
        const auto& optimizer = survey->training.optimizers.front();
        QCOMPARE(QString::fromStdString(optimizer.kind), kind);
        QCOMPARE(survey->stepOf(optimizer) == expected["step"].number(), hasStep);

        QStringList names;
        for (const auto& slot : test::slotsOf(optimizer.groups.at(0))) {
            QVERIFY(slot.parameter != kNoTensor);
            QCOMPARE(test::spaced(slot.stateKeys, std::identity()), keys);
            // Some formats put the model's own name first.
            names << QString::fromStdString(slot.name).remove(QRegularExpression("^sequential[_0-9]*\\."));
        }
        auto trained = test::spaced(expected["trained"].list(), &Value::text).split(' ');
        // Where the slots are numbered, their order is all that ties them to the weights.
        if (optimizer.groups.front().namesBasis() == NameBasis::Saved) {
            names.sort();
            trained.sort();
        }
        QCOMPARE(names, trained);
        QVERIFY(survey->warnings.empty());
        QCOMPARE(test::runCli({"check", fileOf(QTest::currentDataTag())}).status, 0);
    }

    void whatTheFileDoesNotSettleStaysUnknown()
    {
        // It has a schedule, and a frozen layer that it does not mark, whose bias has the shape of others.
        const auto survey = opened("sgd.weights.h5");
        QCOMPARE(survey->totals.parameters, facts("sgd.weights.h5")["parameters"].asCount("parameters"));
        QVERIFY(!survey->training.learningRate());
        const auto& all = test::slotsOf(survey->training.optimizers.at(0).groups.at(0));
        const auto trained = facts("sgd.weights.h5")["trained"];
        QCOMPARE(all.size(), trained.size());
        for (std::size_t i = 0; i < all.size(); ++i) {
            QCOMPARE(all[i].name, i < 2 ? "" : trained.at(i).text());
        }
        QCOMPARE(all[2].basis, NameBasis::Order);
        QCOMPARE(all.back().basis, NameBasis::Shapes);
    }

    void aScheduleGivesKerassOwnRates()
    {
        QCOMPARE(facts("schedules").size(), 6U);
        for (const auto saved : facts("schedules").list()) {
            const auto rule =
                kerasRule({"", saved["class_name"].text(), *saved["config"].toDatum().get<Datum::Map>()});
            for (double step = 0; const auto rate : saved["rates"].list()) {
                QVERIFY(std::abs(rule.value().rateAt(step++) - rate.number().value()) < 1e-6);
            }
        }
        const auto survey = opened("scheduled.keras");
        QVERIFY(std::abs(survey->training.learningRate().value()
                    - facts("scheduled.keras")["rate"].number().value())
            < 1e-6);
        QCOMPARE(schedulesOf(*survey).at(0).end, 10);
    }

    void adamsUpdateIsTheStepThatKerasTook()
    {
        for (const auto* name : {"adam.keras", "keras2.h5"}) {
            Progress progress;
            const auto updates = adamUpdatesOf(opened(name), progress);
            QVERIFY(updates->notes.empty());
            QCOMPARE(updates->updates.back().slot->name, "head.bias");
            QVERIFY(std::abs(
                        updates->updates.back().updateRms() / facts(name)["last_update"].number().value() - 1)
                < 1e-4);
        }
    }

    void anEstimatorIsOneModel()
    {
        const auto survey = opened("perceptron.pkl");
        QCOMPARE(survey->totals.parameters, facts("perceptron.pkl")["parameters"].asCount("parameters"));
        QVERIFY(!survey->memory.trainingBytes);
    }

    void lossScalesAndAveragesAreFound()
    {
        QCOMPARE(opened("scaled.keras")->training.scaler.value().scale, 512);
        QCOMPARE(opened("chain.msgpack")->training.scaler.value().scale, 65536);
        for (const auto* name : {"chain.msgpack", "named.index"}) {
            const auto survey = opened(name);
            QCOMPARE(survey->networks.size(), 2U);
            QVERIFY(survey->networks.back().isEma);
            QCOMPARE(survey->networks.back().elements, survey->totals.parameters);
        }
    }

    void treesAreSortedIntoNetworks_data()
    {
        QTest::addColumn<QString>("json");
        QTest::addColumn<QString>("path");
        QTest::addColumn<QString>("names");
        QTest::addColumn<int>("parameters");
        QTest::newRow("variables inside a state")
            << "{'params': {'params': {'a': {'kernel': '@2x2'}}, 'batch_stats': {'a': {'mean': '@2'}}}}"
            << "params/params" << "a.kernel a.mean" << 4;
        QTest::newRow("a head beside the model")
            << "{'model': {'a': {'kernel': '@2x2'}}, 'lm_head': {'kernel': '@2x3'}}" << ""
            << "lm_head.kernel model.a.kernel" << 10;
        QTest::newRow("a layer that is called an average")
            << "{'ema': {'kernel': '@2x2'}, 'head': {'kernel': '@2x3'}}" << "" << "ema.kernel head.kernel"
            << 10;
        QTest::newRow("a target network")
            << "{'params': {'q': {'w': '@2x2'}}, 'target_params': {'q': {'w': '@2x2'}}}" << "params" << "q.w"
            << 4;
        QTest::newRow("a layer that is called target")
            << "{'source': {'kernel': '@2x2'}, 'target': {'kernel': '@2x3'}}" << ""
            << "source.kernel target.kernel" << 10;
        QTest::newRow("nnx's values")
            << "{'a': {'kernel': {'value': '@2x2'}}, 'value': {'bias': {'value': '@2'}}}" << ""
            << "a.kernel value.bias" << 6;
    }

    void treesAreSortedIntoNetworks()
    {
        QFETCH(QString, json);
        const auto survey = madeTree(json);
        QTEST(QString::fromStdString(survey->model().path), "path");
        QTEST(test::spaced(survey->model().names, std::identity()), "names");
        QTEST(static_cast<int>(survey->totals.parameters), "parameters");
    }

    void eachOptimizerOfAGanKeepsToItsOwnNetwork()
    {
        const QString state =
            "{'params': {'a': {'w': '@2'}}, 'opt_state': {'0': {'trace': {'a': {'w': '@2'}}}}}";
        const auto survey = madeTree(QString("{'gen': %1, 'disc': %1}").arg(state));
        QCOMPARE(test::spaced(survey->training.optimizers,
                     [&](const Optimizer& each) {
                         return each.path + ">"
                             + survey->checkpoint->tensors
                                   .at(test::slotsOf(each.groups.at(0)).at(0).parameter)
                                   .path;
                     }),
            "gen/opt_state>gen/params/a/w disc/opt_state>disc/params/a/w");
    }

    void faultsAreNamedByTheirParameters()
    {
        const auto result = test::runCli({"check", fileOf("broken.msgpack"), "--json"});
        QCOMPARE(result.status, 1);
        QCOMPARE(test::fieldOf(result.json()["findings"], "code").join(' '),
            "non_finite negative_variance negative_variance");
        for (const auto* subject :
            {"mu of Dense_1.kernel holds", "nu of Dense_2.bias goes", "BatchNorm_0.var goes"}) {
            QVERIFY2(result.output.contains(subject), qPrintable(result.output));
        }
    }

    void aRunShowsThatItsOptimizerWasReset()
    {
        const QJsonValue events =
            test::runCli({"run", fileOf("run"), "--no-cache", "--json"}).json()["events"];
        QCOMPARE(test::fieldOf(events, "code").join(' '), "optimizer_reset");
        QCOMPARE(test::fieldOf(events, "file").join(' '), "checkpoint_9");
    }

    void numberedModulesAreTheColumnsOfTheLayerMap()
    {
        const auto titleFor = [](const char* pattern) {
            std::vector<LayerGrid::Item> items;
            for (std::uint32_t i = 0; i < 4; ++i) {
                items.push_back({QString(pattern).arg(i).toStdString(), i});
            }
            return layerGridOf(std::move(items))->panels.at(0).title;
        };
        QCOMPARE(titleFor("Encoder1DBlock_%1.MlpBlock_0.Dense_1.kernel"), "Encoder1DBlock_*");
        QCOMPARE(titleFor("net.layers_%1.linear.kernel"), "net.layers_*");
        QCOMPARE(titleFor("dense_%1.kernel"), "dense_*");
    }

    void aTwinIsIdenticalToPyTorchsModel_data()
    {
        QTest::addColumn<QString>("a");
        QTest::addColumn<QString>("b");
        QTest::newRow("Flax") << "twin.safetensors" << "twin.msgpack";
        QTest::newRow("Keras") << "twin.keras" << "twin.safetensors";
    }

    void aTwinIsIdenticalToPyTorchsModel()
    {
        QFETCH(QString, a);
        QFETCH(QString, b);
        const auto result =
            test::runCli({"diff", fileOf(a.toStdString()), fileOf(b.toStdString()), "--json"});
        QCOMPARE(result.status, 0);
        QCOMPARE(result.json()["verdict"].toString(),
            "All 19 tensors are identical. 7 kernels are equal once their axes are reordered.");
        QVERIFY(result.json()["load_state_dict"].toString().contains("does not take"));
        const auto hints = test::fieldOf(result.json()["tensors"], "hint");
        QCOMPARE(hints.count("transposed"), 2);
        QCOMPARE(hints.count("reordered"), 5);
    }

    void twoTreesAreComparedInOneLayout()
    {
        const auto result = test::runCli({"diff", fileOf("twin.keras"), fileOf("twin.msgpack"), "--json"});
        QCOMPARE(result.status, 0);
        QVERIFY(result.json()["load_state_dict"].isNull());
    }

    void aKernelThatDiffersIsMeasuredAfterReordering()
    {
        const auto diff =
            test::runCli({"diff", fileOf("twin.safetensors"), fileOf("twin_faulty.msgpack"), "--json"})
                .json();
        QCOMPARE(diff["summary"]["changed"].toInt(), 2);
        const auto moved = rowNamed(diff, "volume.weight");
        QVERIFY(std::abs(moved["rel_l2"].toDouble() - facts("twin_faulty.msgpack")["rel_l2"].number().value())
            < 1e-6);
        QCOMPARE(moved["axes_a"].toArray(), QJsonArray({2, 3, 4, 1, 0}));
        QCOMPARE(moved["shape_a"].toArray(), QJsonArray({3, 2, 2, 2, 2}));
        const auto copied = rowNamed(diff, "dense.weight");
        QCOMPARE(copied["status"].toString(), "changed");
        QVERIFY(copied["hint"].isNull());
        QVERIFY(copied["note"].toString().contains("equal as stored"));
    }

    void aKernelUnderAnotherNameIsHintedAtAndNotPaired()
    {
        const auto diff =
            test::runCli({"diff", fileOf("twin.safetensors"), fileOf("twin_unnamed.msgpack"), "--json"})
                .json();
        const auto row = rowNamed(diff, "Conv_0.kernel");
        QCOMPARE(row["status"].toString(), "only_b");
        QCOMPARE(row["hint"].toString(), "reordered");
        QCOMPARE(row["other_name"].toString(), "volume.weight");
    }
};

CKPTVIEW_TEST(TestFrameworks)
#include "frameworks_test.moc"
