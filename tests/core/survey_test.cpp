#include "core/analysis/survey.h"
#include "core/formats/registry.h"
#include "core/layouts/opening.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/test_support.h"

using namespace ckptview;
using test::madeSurvey;
using test::spaced;

class TestSurvey : public QObject {
    Q_OBJECT

    static QString rolesOf(const Survey& survey)
    {
        return spaced(survey.facts, [](const TensorFacts& facts) { return nameOf(facts.role); });
    }

    static QString talliesOf(const std::vector<Tally>& tallies)
    {
        return spaced(
            tallies, [](const Tally& tally) { return tally.name + "=" + std::to_string(tally.elements); });
    }

    /// Each name is a tensor of one element.
    static QString stateDictOf(const QString& names)
    {
        return "{'" + names.split(' ').join("': '@1', '") + "': '@1'}";
    }

private slots:
    void findsTheModel_data()
    {
        QTest::addColumn<QString>("file");
        QTest::addColumn<QString>("path");
        QTest::addColumn<QString>("names");
        QTest::addColumn<QString>("roles");
        const auto row = [](const char* name, const char* file, const char* path, const char* names,
                             const char* roles) { QTest::newRow(name) << file << path << names << roles; };
        row("bare state dict", "{'fc.weight': '@2x2', 'fc.bias': '@2'}", "", "fc.weight fc.bias",
            "parameter parameter");
        row("unusual key beside a larger tensor", "{'rng': '@99 uint8', 'x': {'y': {'fc.weight': '@2'}}}",
            "x/y", "fc.weight", "other parameter");
        row("usual key beats size", "{'teacher': {'a.weight': '@9'}, 'model': {'b.weight': '@2'}}", "model",
            "b.weight", "other parameter");
        row("largest network", "{'D': {'a.weight': '@2'}, 'G': {'b.weight': '@9'}}", "G", "b.weight",
            "other parameter");
        row("average comes first", "{'state_dict_ema': {'a.weight': '@2'}, 'state_dict': {'a.weight': '@2'}}",
            "state_dict", "a.weight", "ema parameter");
        row("average by prefix", "{'state_dict': {'model.a.weight': '@2', 'model_ema.aweight': '@2'}}",
            "state_dict", "model.a.weight", "parameter ema");
        row("average in camel case", "{'emaNet': {'a.weight': '@2'}, 'x': {'a.weight': '@2'}}", "x",
            "a.weight", "ema parameter");
        row("no layer names", "{'rng': '@99 uint8', 'x': {'W1': '@2'}}", "x", "W1", "other parameter");
        row("only an average", "{'model': null, 'ema': {'a.weight': '@2'}}", "ema", "a.weight", "parameter");
        row("a word that holds ema", "{'schema.weight': '@2', 'semantic.weight': '@2'}", "",
            "schema.weight semantic.weight", "parameter parameter");
        row("nested parts", "{'model': {'encoder': {'weight': '@2'}, 'decoder': {'weight': '@2'}}}", "model",
            "encoder.weight decoder.weight", "parameter parameter");
        row("stacked wrappers", "{'module._orig_mod.a.weight': '@2', 'module._orig_mod.b': '@2'}", "",
            "a.weight b", "parameter parameter");
        row("a wrapper that not all share", "{'module.a': '@2', 'b.c': '@2'}", "", "module.a b.c",
            "parameter parameter");
        row("optimizer alone", "{'state': {'0': {'exp_avg': '@2'}}, 'param_groups': [{'params': [0]}]}", "",
            "", "optimizer");
        row("buffers",
            "{'n.running_var': '@2', 'ids': '@2 int64', 'attn.bias': '@1x1x4x4', 'c_attn.bias': '@4'}", "",
            "n.running_var ids attn.bias c_attn.bias", "buffer buffer buffer parameter");
        row("spectral norm and weight norm", "{'s.weight_u': '@2', 's.weight_v': '@2', 'w.weight_v': '@2'}",
            "", "s.weight_u s.weight_v w.weight_v", "buffer buffer parameter");
    }

    void findsTheModel()
    {
        QFETCH(QString, file);
        const auto survey = madeSurvey(file);
        QTEST(QString::fromStdString(survey->model().path), "path");
        QTEST(spaced(survey->model().names, std::identity()), "names");
        QTEST(rolesOf(*survey), "roles");
    }

    void takesTheChosenNetworkOrListsThoseThereAre()
    {
        const QString file = "{'D': {'module.a.weight': '@2'}, 'G': {'b.weight': '@9'}}";
        QVERIFY(madeSurvey(file)->warnings.at(0).starts_with("The file holds 2 networks"));
        const auto survey = madeSurvey(file, {.model = "D"});
        QCOMPARE(rolesOf(*survey), "parameter other");
        QCOMPARE(survey->model().prefix, "module.");
        QCOMPARE(findTensor(*survey, "a.weight"), 0U);
        QVERIFY(test::errorOf([&] { madeSurvey(file, {.model = "E"}); }).endsWith("the file has G, D"));
    }

    void countsTiedWeightsOnceInTotalsAndMemory()
    {
        const auto survey = madeSurvey("{'model': {'in.weight': '@5x2 float16 #tie', 'n.running_mean': '@3', "
                                       "'out.weight': '@5x2 float16 #tie'},"
                                       " 'opt': {'state': {'0': {'momentum_buffer': '@5x2'}}, "
                                       "'param_groups': [{'params': [0], 'nesterov': false}]}}");
        QCOMPARE(survey->model().elements, 23U);
        QCOMPARE(talliesOf(survey->dtypes), "float16=20 float32=3");
        QCOMPARE(talliesOf(survey->roles), "parameter=10 buffer=3 optimizer=10 ema=0 other=0");
        QCOMPARE(survey->memory.inferenceBytes, 20U + 12U);
        QVERIFY(survey->memory.trainingBytes == 32U + 3 * 20U);
        QVERIFY(survey->memory.ownOptimizerBytes == 32U + 20U + 40U);
        QVERIFY(survey->memory.mixedPrecisionBytes == 12U + 18 * 10U);
    }

    void warnsWhereStoredElementsAreNotParameters_data()
    {
        QTest::addColumn<QString>("file");
        QTest::addColumn<QString>("word");
        QTest::newRow("GPTQ") << "{'q.qweight': '@2x2 int32', 'q.scales': '@2'}" << "qzeros is missing";
        QTest::newRow("bitsandbytes") << "{'q.weight': '@4x1 uint8', 'q.weight.absmax': '@1'}" << "packed";
        QTest::newRow("DeepSpeed") << "{'module': {'a.weight': '@0'}, 'ds_version': '0.14'}" << "DeepSpeed";
        QTest::newRow("FSDP") << "{'_fsdp_wrapped_module._flat_param': '@8'}" << "FSDP";
    }

    void warnsWhereStoredElementsAreNotParameters()
    {
        QFETCH(QString, file);
        QFETCH(QString, word);
        const auto survey = madeSurvey(file);
        QVERIFY(spaced(survey->warnings, std::identity()).contains(word));
        QVERIFY(!survey->memory.trainingBytes && !survey->memory.mixedPrecisionBytes);
    }

    void groupsWithoutBeingTold_data()
    {
        QTest::addColumn<QString>("names");
        QTest::addColumn<QString>("groups");
        QTest::addColumn<QString>("crossCuts");
        QTest::addColumn<int>("buffers");
        QTest::newRow("shallowest depth that splits")
            << "net.b.0.weight net.a.weight net.b.1.bias" << "net.b=2 net.a=1" << "" << 0;
        QTest::newRow("Diffusion Policy")
            << "normalize_inputs.x.mean d.rgb_encoder.backbone.0.weight d.rgb_encoder.pool.pos_grid "
               "d.unet.diffusion_step_encoder.1.weight d.unet.up_modules.0.cond_encoder.1.weight "
               "d.unet.down_modules.0.cond_encoder.1.weight d.unet.mid_modules.0.weight "
               "d.unet.final_conv.1.weight"
            << "Vision backbone=1 Vision head=1 Diffusion step encoder=1 U-Net down=1 U-Net middle=1 U-Net "
               "up=1 "
               "Final convolution=1 Normalisation=1"
            << "FiLM=2" << 2;
        QTest::newRow("ACT")
            << "model.vae_encoder.layers.0.self_attn.in_proj_weight model.vae_encoder_pos_enc "
               "model.backbone.conv1.weight "
               "model.backbone.bn1.weight model.encoder.layers.0.linear1.weight model.decoder.norm.weight "
               "model.encoder_latent_input_proj.weight model.decoder_pos_embed.weight "
               "model.action_head.weight"
            << "Vision backbone=2 VAE encoder=2 Transformer encoder=1 Transformer decoder=1 "
               "Input projections and positions=2 Action head=1"
            << "Attention=1" << 2;
        QTest::newRow("Llama")
            << "model.embed_tokens.weight model.layers.0.self_attn.q_proj.weight "
               "model.layers.0.mlp.up_proj.weight "
               "model.layers.0.post_attention_layernorm.weight model.norm.weight lm_head.weight"
            << "Embeddings=1 Norms=2 Attention=1 MLP=1 Head=1" << "" << 0;
        QTest::newRow("GPT-2")
            << "wte.weight wpe.weight h.0.ln_1.bias h.0.attn.c_proj.weight h.0.mlp.c_proj.weight ln_f.weight"
            << "Embeddings=2 Norms=2 Attention=1 MLP=1" << "" << 0;
        QTest::newRow("BERT") << "embeddings.word_embeddings.weight embeddings.position_ids "
                                 "encoder.layer.0.attention.output.dense.weight "
                                 "encoder.layer.0.output.dense.weight "
                                 "encoder.layer.0.output.LayerNorm.weight pooler.dense.weight"
                              << "Embeddings=2 Norms=1 Attention=1 MLP=1 Head=1" << "" << 1;
    }

    void groupsWithoutBeingTold()
    {
        QFETCH(QString, names);
        const auto survey = madeSurvey(stateDictOf(names));
        QTEST(talliesOf(survey->grouping.groups), "groups");
        QTEST(talliesOf(survey->grouping.crossCuts), "crossCuts");
        QTEST(static_cast<int>(survey->totals.buffers), "buffers");
        QTEST(static_cast<int>(madeSurvey(stateDictOf(names), {.depth = 1})->totals.buffers), "buffers");
    }

    void firstMatchingRuleWinsAndEmptyGroupsAreLeftOut()
    {
        const auto file = stateDictOf("scale head1.w Enc.Head2.w enc.grid");
        QByteArray json =
            "{'version': 1, 'buffers': [{'contains': ['GRID']}], 'groups': ["
            "{'name': 'None', 'contains': ['enc', 'dec']}, {'name': 'Enc', 'contains': ['enc']},"
            "{'name': 'Heads', 'regex': '(?i)head[0-9]'}], 'cross_cuts': [{'name': 'W', 'regex': 'w$'}]}";
        const auto rules = parseRules(json.replace('\'', '"').toStdString(), "mine");
        const auto survey = madeSurvey(file, {.rules = rules});
        QCOMPARE(talliesOf(survey->grouping.groups), "Enc=2 Heads=1 Other=1");
        QCOMPARE(talliesOf(survey->grouping.crossCuts), "W=2");
        QCOMPARE(survey->totals.buffers, 1U);
        QCOMPARE(talliesOf(madeSurvey(file, {.depth = 2})->grouping.groups),
            "(top level)=1 head1=1 Enc.Head2=1 enc=1");
    }

    void refusesFaultyRules_data()
    {
        QTest::addColumn<QByteArray>("rules");
        QTest::addColumn<QString>("message");
        QTest::newRow("later version") << QByteArray(R"({"version": 2})") << "version 2";
        QTest::newRow("misspelt key") << QByteArray(R"({"group": []})") << "unknown key \"group\"";
        QTest::newRow("no condition") << QByteArray(R"({"groups": [{"name": "A"}]})") << "rule 1";
        QTest::newRow("bad expression")
            << QByteArray(R"({"buffers": [{"regex": "*"}]})") << "regular expression";
    }

    void refusesFaultyRules()
    {
        QFETCH(QByteArray, rules);
        QFETCH(QString, message);
        QVERIFY(test::errorOf([&] { parseRules(rules.toStdString(), ""); }).contains(message));
    }

    void tellsEveryOptimizerAndSchedulerOfTorchApart()
    {
        const auto survey = surveyOf(openCheckpoint(test::fixture("analysis/kinds.pt")));
        const auto& training = survey->training;
        QCOMPARE(training.optimizers.size(), 13U);
        QCOMPARE(
            spaced(training.optimizers, &Optimizer::kind), spaced(training.optimizers, &Optimizer::path));
        QCOMPARE(training.schedulers.size(), 14U);
        QCOMPARE(
            spaced(training.schedulers, &Scheduler::kind), spaced(training.schedulers, &Scheduler::path));
        for (const auto& optimizer : training.optimizers) {
            QCOMPARE(spaced(test::slotsOf(optimizer.groups.at(0)), &Slot::name),
                "0.weight 0.bias 1.weight 1.bias 2.weight 2.bias");
        }
        QVERIFY(training.epoch.value.isBlank() && training.step.value.isBlank());
    }

    void findsCountersAndScalerButNotAPlan()
    {
        const auto survey = madeSurvey(
            "{'args': {'epoch': 90, 'steps': 5}, 'ema': {'step': 6}, 'meta': {'epoch': 3, 'iter': '@ int64 = "
            "700'}, 'loss': 0.5, 'seed': 1, 'trainer_state': {'max_steps': 900}, "
            "'amp': "
            "{'scale': 524288.0, 'growth_factor': 2.0, 'growth_interval': 2000, '_growth_tracker': 952}}");
        const auto& training = survey->training;
        QVERIFY(training.epoch.value == 3 && training.step.value == 700);
        QVERIFY((training.metrics == std::vector{std::pair<std::string, double>("loss", 0.5)}));
        QCOMPARE(training.scaler.value_or(GradScaler()).inWords(),
            "2^19 = 524,288; doubles after 1,048 more steps without overflow");
    }
};

CKPTVIEW_TEST(TestSurvey)
#include "survey_test.moc"
