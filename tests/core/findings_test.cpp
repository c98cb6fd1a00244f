#include "core/analysis/findings.h"
#include "core/formats/registry.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/test_support.h"

using namespace ckptview;

class TestFindings : public QObject {
    Q_OBJECT

    /// "code:path" for each finding of at least that severity.
    static QString findingsIn(const CheckpointPtr& checkpoint, Severity least = Severity::Note)
    {
        Scan scan(checkpoint, {.verifyChecksums = true});
        scan.run();
        auto findings = findingsOf(*surveyOf(checkpoint), scan.results().get());
        std::erase_if(findings, [&](const Finding& finding) { return finding.severity() > least; });
        return test::spaced(findings, [](const Finding& finding) {
            return std::string(kindOf(finding.code).code) + (finding.path ? ":" + *finding.path : "");
        });
    }

private slots:
    void reportsWhatIsThereAndNoMore_data()
    {
        QTest::addColumn<QString>("file");
        QTest::addColumn<QString>("findings");
        const auto trained = [](const char* state, const char* more = "") {
            return QString("{'model': {'a.w': '@2', 'b.w': '@3'}, 'opt': {'state': {%1}, 'param_groups': "
                           "[{'params': [0, 1]}]}%2}")
                .arg(state, more);
        };
        const auto* healthy =
            "'0': {'step': '@ = 9', 'exp_avg': '@2 = -1'}, '1': {'step': '@ = 9', 'exp_avg': '@3'}";
        QTest::newRow("healthy") << trained(healthy, ", 'step': 9, 'amp': {'scale': 1.0, 'growth_factor': 2}")
                                 << "";
        QTest::newRow("before the first step") << trained("") << "";
        QTest::newRow("infinite weight") << "{'a.w': '@2 bfloat16 = 1 -inf'}" << "non_finite:a.w";
        QTest::newRow("infinite mask") << "{'a.mask': '@2 = 0 -inf'}" << "";
        QTest::newRow("NaN in a buffer") << "{'a.mask': '@2 = 0 nan'}" << "non_finite:a.mask";
        QTest::newRow("NaN in the average")
            << "{'model': {'a.w': '@1'}, 'ema': {'a.w': '@1 = nan'}}" << "non_finite:ema/a.w";
        QTest::newRow("infinite best score")
            << "{'model': {'a.w': '@1'}, 'best': '@ = inf'}" << "non_finite_other:best";
        QTest::newRow("broken moments")
            << trained("'0': {'exp_avg': '@2 = inf'}, '1': {'exp_avg_sq': '@3 = 1 -1'}")
            << "non_finite:opt/state/0/exp_avg negative_variance:opt/state/1/exp_avg_sq";
        QTest::newRow("negative running variance")
            << "{'n.running_mean': '@1 = -1', 'n.running_var': '@2 = 0 -1e-9'}"
            << "negative_variance:n.running_var";
        QTest::newRow("collapsed scale")
            << "{'amp': {'scale': 0.5, 'growth_factor': 2}}" << "loss_scale_collapsed:amp";
        QTest::newRow("frozen") << trained("'1': {'exp_avg': '@3'}") << "never_stepped:model/a.w";
        QTest::newRow("skipped steps")
            << trained(healthy, ", 'step': 12, 'amp': {'scale': 8.0, 'growth_factor': 2}")
            << "skipped_steps:opt";
        QTest::newRow("lag without a scaler") << trained(healthy, ", 'step': 12") << "";
        QTest::newRow("zeros")
            << "{'a.weight': '@2x2 = 0', 'a.bias': '@2 = 0', 'b.weight': '@0x2', 'c.mask': '@2x2 = 0'}"
            << "all_zero:a.weight";
        QTest::newRow("beyond float16")
            << "{'a.w': '@1 = 65504', 'b.w': '@2 = 1 -65505', 'n.running_var': '@1 = 1e9'}"
            << "overflows_float16:b.w";
        QTest::newRow("without values")
            << "{'a.w': '@2 meta', 'b.w': '@2 lost'}" << "truncated:b.w not_checked:a.w";
    }

    void reportsWhatIsThereAndNoMore()
    {
        QFETCH(QString, file);
        QTEST(findingsIn(test::madeCheckpoint(file)), "findings");
    }

    void namesTheTensorThatDamageHits()
    {
        const auto checkpoint = test::madeCheckpoint("{'a.w': '@2', 'b.w': '@2'}");
        checkpoint->checksums = {{checkpoint->array(tensorIdAt(1)).strided()->source, 0, "data/1"}};
        QCOMPARE(findingsIn(checkpoint), "checksum_mismatch:b.w");
        QVERIFY(findingsIn(openCheckpoint(test::fixture("pytorch/lost_storage.pt"))).contains("unreadable:"));
    }

    void judgesImports_data()
    {
        QTest::addColumn<QString>("finding");
        for (const auto* name :
            {"posix system()", "subprocess Popen()", "builtins eval()", "torch.hub load()", "mine helper()",
                "mine os.Thing()", "builtins getattr()()", "_io FileIO()"}) {
            QTest::newRow(name) << "runs_code";
        }
        for (const auto* name : {"mine Net()", "mine Outer.Inner()", "torch.nn.functional relu"}) {
            QTest::newRow(name) << "custom_class";
        }
        for (const auto* name :
            {"collections OrderedDict()", "torch._utils _rebuild_tensor_v2()", "torch float16",
                "argparse Namespace()", "pathlib PosixPath()", "torch.nn.modules.linear Linear()"}) {
            QTest::newRow(name) << "";
        }
    }

    void judgesImports()
    {
        const QString row = QTest::currentDataTag();
        const auto words = QString(row).remove("()").split(' ');
        const auto checkpoint = test::madeCheckpoint("{'w': '@2'}");
        checkpoint->imports = {
            {words[0].toStdString(), words[1].toStdString(), row.endsWith("()"), row.endsWith("()()")}};
        QTEST(findingsIn(checkpoint), "finding");
    }

    void raisesNoAlarmOnWhatRealTrainersSave()
    {
        for (const auto* name : {"analysis/kinds.pt", "pytorch/training.pt", "pytorch/module.pt",
                 "pytorch/omegaconf.pt", "pytorch/quantized.pt", "pytorch/sparse.pt", "pytorch/no_crc.pt",
                 "folders/lightning.ckpt", "folders/accelerate", "folders/lerobot",
                 "folders/trainer_run/checkpoint-4", "mindspore/training.ckpt", "programs/distributed",
                 "old_torch/scripted.pt", "programs/exported.pt2"}) {
            QCOMPARE(findingsIn(openCheckpoint(test::fixture(name)), Severity::Warning) + name, name);
        }
    }

    void uncheckedValuesDoNotLookClean()
    {
        const auto survey = test::madeSurvey("{'a.w': '@2 = nan'}");
        Scan scan(survey->checkpoint, {});
        QVERIFY(contains(coverageOf(*survey, scan.results().get()), "not checked yet"));
        scan.run();
        QVERIFY(contains(coverageOf(*survey, scan.results().get()), "every value of 1 tensor"));
        QCOMPARE(findingsOf(*survey, scan.results().get()).at(0).seen, "a.w holds 2 NaN of 2 values.");
    }
};

CKPTVIEW_TEST(TestFindings)
#include "findings_test.moc"
