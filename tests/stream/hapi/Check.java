import ca.uhn.fhir.context.FhirContext;
import ca.uhn.fhir.context.support.DefaultProfileValidationSupport;
import ca.uhn.fhir.validation.ResultSeverityEnum;
import ca.uhn.hl7v2.DefaultHapiContext;
import ca.uhn.hl7v2.model.v251.message.ORU_R01;
import ca.uhn.hl7v2.util.Terser;
import java.nio.file.Files;
import java.nio.file.Path;
import org.hl7.fhir.common.hapi.validation.support.CommonCodeSystemsTerminologyService;
import org.hl7.fhir.common.hapi.validation.support.InMemoryTerminologyServerValidationSupport;
import org.hl7.fhir.common.hapi.validation.support.ValidationSupportChain;
import org.hl7.fhir.common.hapi.validation.validator.FhirInstanceValidator;

/** Prints HAPI's verdict on each .hl7 or .json file, a line each. */
public class Check {
    public static void main(String[] files) throws Exception {
        var fhir = FhirContext.forR4();
        var support = new ValidationSupportChain(
            new DefaultProfileValidationSupport(fhir),
            new InMemoryTerminologyServerValidationSupport(fhir),
            new CommonCodeSystemsTerminologyService(fhir));
        var validator = fhir.newValidator().registerValidatorModule(new FhirInstanceValidator(support));
        var parser = new DefaultHapiContext().getPipeParser();
        for (var file : files) {
            var text = Files.readString(Path.of(file));
            String verdict;
            if (file.endsWith(".json")) {
                var errors = validator.validateWithResult(text).getMessages().stream()
                    .filter(each -> each.getSeverity().ordinal() >= ResultSeverityEnum.ERROR.ordinal())
                    .toList();
                verdict = errors.isEmpty() ? "valid" : "invalid " + errors;
            } else {
                try {
                    var message = parser.parse(text);
                    var fields = new Terser(message);
                    verdict = "valid " + (message instanceof ORU_R01 oru
                        ? fields.get("/.PID-3-1") + " "
                            + oru.getPATIENT_RESULT().getORDER_OBSERVATION().getOBSERVATIONReps()
                        : fields.get("/MSA-1"));
                } catch (ca.uhn.hl7v2.HL7Exception error) {
                    verdict = "invalid " + error;
                }
            }
            System.out.println(verdict.replace('\n', ' '));
        }
    }
}
